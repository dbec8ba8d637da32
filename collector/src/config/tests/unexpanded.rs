//! References to variables that were left in a value.

use super::*;

const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://localhost:4318");
const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";

fn warnings(flags: &Flags, env: &[(&str, &str)]) -> Vec<String> {
    let config = resolve(flags, env).unwrap();
    config.warnings.iter().map(|it| format!("{}; {}", it.problem, it.next_step)).collect()
}

#[test]
fn each_form_is_accepted_with_a_warning_that_names_its_place_and_nothing_of_the_value() {
    for (variable, value, form) in [
        (ENDPOINT.0, "http://$(S3CRET):4318", "$(NAME)"),
        (ENDPOINT.0, "http://ops:$S3CRET@localhost:4318", "$NAME"),
        (HEADERS, "a=1,authorization=Bearer $s3cret", "$NAME"),
        (HEADERS, "authorization=Bearer%20$S3CRET", "$NAME"),
        (HEADERS, "key=${S3CRET}", "${NAME}"),
        (HEADERS, "key=${env:S3CRET}", "${NAME}"),
        (HEADERS, "key=${S3CRET:-none}", "${NAME}"),
        ("ACTORSCOPE_ALERTMANAGER", "http://a:9093,http://$(s3cret):9093", "$(NAME)"),
        ("ACTORSCOPE_DIR", "$S3CRET/actorscope", "$NAME"),
    ] {
        let found = warnings(&Flags::default(), &[(variable, value), ENDPOINT]);
        let [warning] = &found[..] else { panic!("{value}: {found:?}") };
        assert!(warning.starts_with(variable) && !warning.to_lowercase().contains("s3cret"), "{warning}");
        assert_says(warning, &format!("not expanded, written like {form};"));
    }
}

#[test]
fn other_dollar_signs_get_no_warning() {
    for value in ["pa$word", "pa$$word", "5$", "$5", "$", "$2b$12$aB", "$()", "$(a b)", "${", "é$é", "%24TOKEN"] {
        let env = [("ACTORSCOPE_DIR", value)];
        assert_eq!(warnings(&Flags::default(), &env), [""; 0], "{value}");
    }
}

#[test]
fn a_file_is_warned_about_by_its_line_unless_the_value_is_overridden() {
    let (_dir, flags) =
        with_file("otlp:\n  endpoint: http://$(HOST_IP):4318\n  headers:\n    a: $TOKEN\n    b: plain\n");
    let found = warnings(&flags, &[]);
    assert_eq!(found.len(), 2, "{found:?}");
    assert_says(&found[0], "prod.yml:2: otlp.endpoint: ");
    assert_says(&found[1], "prod.yml:4: otlp.headers: ");
    assert_says(&found[1], "write the value itself");
    assert_eq!(warnings(&flags, &[ENDPOINT, (HEADERS, "a=1")]), [""; 0]);
}

#[test]
fn a_value_that_is_refused_because_of_a_reference_names_that_cause() {
    for env in [("ACTORSCOPE_LISTEN", "$(POD_IP):9464"), (ENDPOINT.0, "http://${HOST_IP}:4318")] {
        assert_says(&resolve(&Flags::default(), &[env]).unwrap_err().to_string(), "a variable that was not expanded");
    }
}
