#!/usr/bin/env bash
# Does what a new user does, outside the checkout, first from the packages and then from a git URL: installs the binary,
# runs the demo, writes the bundle, and builds two apps and looks for them. Needs git, curl and jq. It also runs on macOS.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly CRATES=(actorscope actorscope-yaml actorscope-runtime actorscope-collector actorscope-tokio)
readonly BUNDLE=(alert-rules runbooks dashboards)
readonly ROOT=$PWD
readonly PATIENCE_SECONDS=120
# The checkout's folder, profile and versions, so that little is compiled but our own crates.
export CARGO_TARGET_DIR=$ROOT/target CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0

die() {
    echo "check-packages.sh: $*" >&2
    exit 1
}

clean_up() {
    [[ -z $running ]] || kill -KILL "$running" 2>/dev/null || true
    # Cargo keeps a clone for each git URL, and this URL will not come again.
    rm -rf "$scratch" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"${repository##*/}"-*
}

# start PROGRAM...: with no environment but its folder, so that it exports to none of the caller's back ends.
start() {
    env -i ACTORSCOPE_DIR="$work/segments" "$@" </dev/null >"$work/log" 2>&1 &
    running=$!
}

installed() {
    env -i ACTORSCOPE_DIR="$work/segments" "$work/bin/actorscope" "$@"
}

is_running() {
    kill -0 "$running" 2>/dev/null
}

# await WHAT CONDITION...: of the program that was started last.
await() {
    local what=$1 deadline=$((SECONDS + PATIENCE_SECONDS))
    shift
    until "$@"; do
        if ! is_running || ((SECONDS > deadline)); then
            "$@" || die "waited in vain for $what; the program wrote: $(cat "$work/log")"
        fi
        sleep 0.1
    done
}

has_ended() {
    ! is_running
}

# Ends the program that was started last, and returns its status.
stop() {
    local status=0
    kill -TERM "$running"
    await "the end after SIGTERM" has_ended
    wait "$running" || status=$?
    running=
    return "$status"
}

# The working tree as a commit, so that changes that are not committed yet are checked too.
make_repository() {
    git init --quiet "$repository"
    git --git-dir "$repository/.git" --work-tree "$ROOT" add --all
    git -C "$repository" -c user.name=check -c user.email=check@localhost -c commit.gpgsign=false \
        commit --quiet --no-verify --message snapshot
}

# holds CRATE PATH: the package has the checkout's file or folder itself, and no link to it.
holds() {
    diff -r "$ROOT/$2" "$scratch/$1/$2" >&2 || die "$1's package lacks the checkout's $2; see its links and Cargo.toml"
    [[ -z $(find "$scratch/$1/$2" -type l) ]] || die "$2 is a link in $1's package"
}

make_packages() {
    local crate path version
    version=$(cargo pkgid --locked --package actorscope | sed 's/.*[@#]//')
    # Together, since none is published. The builds below stand in for cargo's own verification.
    cargo package --locked --allow-dirty --no-verify "${CRATES[@]/#/--package=}"
    for crate in "${CRATES[@]}"; do
        mkdir "$scratch/$crate"
        # With the package's own fixed dates, cargo would take an earlier run's build for this one's.
        tar -xzm --strip-components 1 -C "$scratch/$crate" -f "$CARGO_TARGET_DIR/package/$crate-$version.crate"
        for path in README.md LICENSE-APACHE LICENSE-MIT; do
            holds "$crate" "$path"
        done
    done
    for path in "${BUNDLE[@]}"; do
        holds actorscope-collector "$path"
    done
    [[ ! -e $scratch/actorscope/tokio ]] || die "actorscope's package holds actorscope-tokio's folder too"
    echo "each package holds the README and the licences, and the collector's the bundle"
}

demo_has_counted() {
    local url metrics
    url=$(sed -n 's/^Metrics: //p' "$work/log")
    [[ -n $url ]] && metrics=$(curl --silent --fail --noproxy '*' --max-time 10 "$url") &&
        grep -q '^nexus_actor_mailbox_dequeued_total{actor_system="shop",.*} [1-9]' <<<"$metrics"
}

check_binary() {
    local path
    start "$work/bin/actorscope" demo --listen 127.0.0.1:0 --duration 10m
    await "the demo's messages in /metrics" demo_has_counted
    stop || die "the demo ended with status $?; it wrote: $(cat "$work/log")"
    installed bundle --out "$work/bundle" >/dev/null
    for path in "${BUNDLE[@]}"; do
        diff -r "$ROOT/$path" "$work/bundle/$path" >&2 || die "the installed binary's $path differ from the checkout's"
    done
    echo "the installed binary runs the demo and writes the bundle"
}

app_source() {
    cat <<'RUST'
use actorscope_runtime::{Actor, ActorSystem, Context, Failure};

struct Clerk;

impl Actor for Clerk {
    type Message = u64;

    async fn handle(&mut self, _: u64, _: &mut Context<Self>) -> Result<(), Failure> {
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _hub = actorscope::init("newcomer");
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        let (tx, mut rx) = actorscope::mpsc::channel::<u64>("orders", 16);
        let system = ActorSystem::new();
        let clerk = system.spawn(|| Clerk)?;
        for order in 0..7 {
            tx.send(order).await?;
        }
        for _ in 0..3 {
            clerk.tell(rx.recv().await.ok_or("no order")?).await?;
        }
        tokio::time::sleep(std::time::Duration::from_secs(600)).await;
        Ok(())
    })
}
RUST
}

app_is_seen() {
    installed dump --json 2>>"$work/log" | jq --exit-status '
        [.processes[] | select(.actor_system == "newcomer" and .status == "running") | .actor_types[]
            | {(.actor_type): [.mailbox_enqueued_total.user, .mailbox_dequeued_total.user]}]
        | add | .orders == [7, 3] and .Clerk == [3, 3]' >/dev/null
}

# start_app NAME SOURCE_CODE: builds it with the dependencies on standard input, and starts it.
start_app() {
    mkdir -p "$work/$1/src"
    echo "$2" >"$work/$1/src/main.rs"
    cp "$ROOT/Cargo.lock" "$work/$1"
    cat >"$work/$1/Cargo.toml" <<TOML
[package]
name = "$1"
edition = "2024"

[dependencies]
$(cat)
TOML
    (cd "$work/$1" && cargo build)
    start "$CARGO_TARGET_DIR/debug/$1"
}

# check_app SOURCE: what the app's Cargo.toml says of where our crates come from.
check_app() {
    start_app newcomer "$(app_source)" <<TOML
actorscope = { $1 }
actorscope-runtime = { $1 }
tokio = { version = "1", features = ["rt", "time"] }
TOML
    await "the new app's counts in 'actorscope dump --json'" app_is_seen
    stop || true
    echo "a new app links the SDK and the runtime, and its counts are seen"
}

tokio_app_source() {
    cat <<'RUST'
struct Order;

#[tokio::main]
async fn main() {
    let (tx, mut rx) = tokio::sync::mpsc::channel(16);
    let sending = tokio::spawn(async move {
        for _ in 0..7 {
            assert!(tx.send(Order).await.is_ok());
        }
        tx
    });
    let _tx = sending.await.unwrap();
    for _ in 0..3 {
        rx.recv().await.unwrap();
    }
    tokio::time::sleep(std::time::Duration::from_secs(600)).await;
}
RUST
}

tokio_app_is_seen() {
    installed dump --json 2>>"$work/log" | jq --exit-status '
        [.processes[] | select(.actor_system == "one-line" and .status == "running") | .actor_types[]
            | select(.actor_type == "mpsc<Order>@src/main.rs")
            | .mailbox_enqueued_total.user, .mailbox_dequeued_total.user] == [7, 3]' >/dev/null
}

# check_tokio_app SOURCE: as for check_app.
check_tokio_app() {
    start_app one-line "$(tokio_app_source)" <<TOML
tokio = { package = "actorscope-tokio", $1, features = ["macros", "rt-multi-thread", "sync", "time"] }
TOML
    await "the channel of the app with one line in 'actorscope dump --json'" tokio_app_is_seen
    stop || true
    echo "an app with only tokio's line changed is seen"
}

# route NAME: makes the folder that it works in, and goes there.
route() {
    echo "-- from $1"
    work=$scratch/from-$1
    mkdir -p "$work/.cargo"
    cd "$work"
}

for program in git curl jq; do
    command -v "$program" >/dev/null || die "$program is missing; install it"
done
scratch=$(mktemp -d)
repository=$scratch/actorscope-${scratch##*.}
running=
trap clean_up EXIT
make_repository
make_packages

route packages
# The unpacked packages stand in for the registry.
cat >"$scratch/patch.toml" <<TOML
[patch.crates-io]
actorscope.path = "$scratch/actorscope"
actorscope-runtime.path = "$scratch/actorscope-runtime"
actorscope-yaml.path = "$scratch/actorscope-yaml"
TOML
cp "$scratch/patch.toml" .cargo/config.toml
cargo install --debug --locked --root "$work" --config "$scratch/patch.toml" --path "$scratch/actorscope-collector"
check_binary
check_app 'version = "*"'
echo "actorscope-tokio.path = \"$scratch/actorscope-tokio\"" >>.cargo/config.toml
check_tokio_app 'version = "*"'

route git
# The workspace has the SDK optimized for its tests, which takes time and is of no use here.
cargo install --debug --locked --root "$work" --config profile.dev.package.actorscope.opt-level=0 \
    --git "file://$repository" actorscope-collector
check_binary
check_app "git = \"file://$repository\""
check_tokio_app "git = \"file://$repository\""
