#!/usr/bin/env bash
# Checks the dashboards against Grafana's own types: the whole, and each panel's options and field config.
# usage: scripts/check-dashboards.sh [FOLDER]    (default: dashboards/)
# The tools and the schema go into .servers/, or the folder that ACTORSCOPE_TEST_SERVERS names. Needs npm and jq.
set -euo pipefail

readonly PACKAGES=(@grafana/schema@13.2.3 ts-json-schema-generator@2.4.0 ajv-cli@5.0.0)

die() {
    echo "check-dashboards.sh: $*" >&2
    exit 1
}

# Grafana's Dashboard takes any options for any panel. This one ties each kind of panel to its own.
types() {
    local from=@grafana/schema/dist/esm/raw/composable
    cat <<TYPES
import type * as grafana from '@grafana/schema';
import type * as heatmap from '$from/heatmap/panelcfg/x/HeatmapPanelCfg_types.gen';
import type * as stat from '$from/stat/panelcfg/x/StatPanelCfg_types.gen';
import type * as table from '$from/table/panelcfg/x/TablePanelCfg_types.gen';
import type * as timeline from '$from/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen';
import type * as graph from '$from/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen';

interface Defaults<Custom> extends Omit<grafana.FieldConfig, 'custom'> { custom: Custom }
interface Fields<Custom> extends Omit<grafana.FieldConfigSource, 'defaults'> { defaults: Defaults<Custom> }
interface Panel<Kind, Options, Custom> extends Omit<grafana.Panel, 'type' | 'options' | 'fieldConfig'> {
    type: Kind;
    options: Options;
    fieldConfig: Fields<Custom>;
}
export interface Checked extends Omit<grafana.Dashboard, 'panels'> {
    panels: Array<
        | grafana.RowPanel
        | Panel<'heatmap', heatmap.Options, heatmap.FieldConfig>
        | Panel<'stat', stat.Options, Record<string, never>>
        | Panel<'state-timeline', timeline.Options, timeline.FieldConfig>
        | Panel<'table', table.Options, table.FieldConfig>
        | Panel<'timeseries', graph.Options, graph.FieldConfig>
    >;
}
TYPES
}

# The schema gets its name last, so an interrupted run leaves nothing that the next would trust.
make_schema() (
    mkdir -p "$tools"
    cd "$tools"
    exec 9>.lock
    flock 9
    [[ -f schema.json ]] && return
    echo "fetching ${PACKAGES[*]}" >&2
    npm install --prefix . --loglevel error --no-audit --no-fund --ignore-scripts "${PACKAGES[@]}" >&2 ||
        die "cannot install the packages; check the network and run again"
    types >checked.ts
    jq -n '{compilerOptions: {module: "esnext", moduleResolution: "bundler", strict: true, skipLibCheck: true}}' \
        >tsconfig.json
    node_modules/.bin/ts-json-schema-generator --tsconfig tsconfig.json --path checked.ts --type Checked \
        --expose none --jsDoc none --no-top-ref --out generated.json
    # Picks the alternative by the panel's kind, so that an error is about that kind alone.
    jq '.properties.panels.items |= {
        required: ["type"],
        properties: {type: {enum: [.anyOf[].properties.type.const]}},
        allOf: [.anyOf[] | {if: {properties: {type: .properties.type}}, then: .}]
    }' generated.json >tagged.json
    mv tagged.json schema.json
)

validate() {
    "$tools/node_modules/.bin/ajv" validate --strict=false --errors=line -s "$tools/schema.json" "$@"
}

# must_reject PLACE EDIT: a copy of the Overview that jq has broken has to fail, and at that place.
must_reject() {
    local output
    jq "$2" "$folder/overview.json" >"$scratch/broken.json"
    if output=$(validate -d "$scratch/broken.json" 2>&1); then
        die "the check has gone blind: it accepts a dashboard after '$2'"
    fi
    [[ $output == *"$1"* ]] || die "after '$2', expected an error about $1, but got: $output"
}

for program in npm jq; do
    command -v "$program" >/dev/null || die "$program is missing; install it"
done
root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
folder=$(realpath -m "${1:-$root/dashboards}")
[[ -f $folder/overview.json ]] || die "$folder has no overview.json; name the dashboards/ folder of a bundle"
# Named after this script's text, so that a change of version or type makes a new schema.
edition=$(cksum <"${BASH_SOURCE[0]}" | cut -d' ' -f1)
tools=$(realpath -m "${ACTORSCOPE_TEST_SERVERS:-$root/.servers}")/grafana-schema-$edition
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

make_schema
files=()
for file in "$folder"/*.json; do
    files+=(-d "$file")
done
validate "${files[@]}"

must_reject schemaVersion 'del(.schemaVersion)'
must_reject options/calculate '(.panels[] | select(.type == "heatmap")).options.calculate = "no"'
must_reject lineWidht '(.panels[] | select(.type == "timeseries")).fieldConfig.defaults.custom.lineWidht = 1'
echo "three broken copies were rejected"
