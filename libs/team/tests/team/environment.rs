use planaria_team::Secrets;
use proptest::prelude::*;

use crate::{REFUNDS, refunds_with, team};

fn unset(source: &str) -> Vec<String> {
    team(source).unset_variables().iter().map(ToString::to_string).collect()
}

#[test]
fn only_what_a_run_can_use_must_be_set() {
    assert_eq!(
        unset(REFUNDS),
        [
            "the environment variable REFUNDS_SHOP is not set; the tool `get_order` needs it",
            "the environment variable REFUNDS_LOGIN is not set; the tool `get_order` needs it",
        ]
    );
    let source = refunds_with("critic: { model: tiny", "critic: { model: spare").replace("REFUNDS_SHOP", "PATH");
    assert_eq!(unset(&source)[0], "the environment variable REFUNDS_SPARE is not set; the model `spare` needs it");
    assert_eq!(unset(&source).len(), 2);
    assert!(unset(&refunds_with("verify.py", "'${REFUNDS_CHECK}'"))[2].contains("a check of the agent `clerk`"));

    let plan = "plan: [{id: a, agent: writer, goal: Go}]";
    assert!(unset(&refunds_with("planner: { model: cheap, share_goal: false }", plan)).is_empty());
}

#[test]
fn keys_headers_env_and_telling_names_are_secret() {
    assert_eq!(
        team(REFUNDS).secret_variables(),
        ["ANTHROPIC_API_KEY", "REFUNDS_SPARE", "REFUNDS_LOGIN", "REFUNDS_APIKEY", "REFUNDS_LANG"]
    );
}

#[test]
fn secrets_come_from_this_process() {
    let secrets = team(&refunds_with("REFUNDS_LOGIN", "CARGO_MANIFEST_DIR")).secrets().clone();
    assert_eq!(secrets.mask(format!("in {}.", std::env::var("CARGO_MANIFEST_DIR").unwrap())), "in [secret].");
}

#[test]
fn a_secret_is_masked_however_it_is_spelt() {
    let secrets = Secrets::new(["ab/c+d \"é1\n".to_owned()]);
    for spelling in [
        "ab/c+d \"é1",
        "ab%2Fc%2Bd%20%22%C3%A91",
        "ab/c%2bd+%22%c3%a91",
        r#"ab\/c\u002Bd \"\u00e91"#,
        r#"ab/c+d \\\"\\u00e91"#,
    ] {
        assert_eq!(secrets.mask(format!("<{spelling}>")), "<[secret]>");
    }
    assert!(!format!("{secrets:?}").contains("ab"));
}

#[test]
fn short_values_are_left_and_the_longest_secret_wins() {
    let secrets = Secrets::new(["eu", "seven77", "12345678", "12345678-more"].map(String::from));
    assert_eq!(secrets.mask("eu seven77 12345678-more 12345678".into()), "eu seven77 [secret] [secret]");
}

#[test]
fn a_secret_as_long_as_a_certificate_is_masked() {
    let secret = "MIIEv+/9w0BAQ\n".repeat(500) + "==";
    assert_eq!(Secrets::new([secret.clone()]).mask(serde_json::json!(secret).to_string()), r#""[secret]""#);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

    #[test]
    fn masked_json_is_still_json(secret in r#"[a-z/"\\][a-z/"\\+%.*(é😀 \n\x01]{7,12}[a-z/"\\]"#) {
        let masked = Secrets::new([secret.clone()]).mask(serde_json::json!([secret, "next"]).to_string());
        prop_assert_eq!(masked, r#"["[secret]","next"]"#);
    }
}
