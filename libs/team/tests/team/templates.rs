use planaria_team::{Part, Template};
use proptest::prelude::*;

fn rendered(source: &str) -> String {
    Template::parse(source).unwrap().render(|name| format!("<{name}>")).unwrap()
}

#[test]
fn variables_and_arguments_are_told_apart() {
    let variable = Part::Variable { name: "SHOP".into(), default: Some("http://a:1".into()) };
    let expected = [variable, Part::Text("/é/".into()), Part::Argument("order_id".into())];
    assert_eq!(Template::parse("${SHOP:-http://a:1}/é/{order_id}").unwrap().parts(), expected);
}

#[test]
fn other_braces_are_text() {
    for source in ["{print $1}", r#"{"a": 1}"#, "{}", "a{2}", "{{.Id}}", "$HOME", "5$", "{id"] {
        assert_eq!(rendered(source), source);
    }
    assert_eq!(rendered(r#"{{id}} $${HOME} {"id":{id}}"#), r#"{id} ${HOME} {"id":<id>}"#);
}

#[test]
fn a_broken_variable_is_refused() {
    for source in ["${", "${}", "${A B}", "${1A}", "${A:?no}", "${A:-${B}}"] {
        assert!(Template::parse(source).is_err(), "{source}");
    }
}

#[test]
fn an_unset_variable_takes_its_default_or_is_named() {
    assert_eq!(rendered("${REFUNDS_UNSET:-a}${REFUNDS_UNSET:-}"), "a");
    assert_eq!(Template::parse("${REFUNDS_UNSET}").unwrap().expand().unwrap_err().0, "REFUNDS_UNSET");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_is_parsed_or_refused(source in "([${}aé_1]|:-){0,12}") {
        _ = Template::parse(&source);
    }

    #[test]
    fn text_without_variables_or_escapes_expands_to_itself(source in r"([}aé_1 -]|\{[}aé1]){0,12}") {
        prop_assert_eq!(Template::parse(&source).unwrap().expand().unwrap(), source);
    }
}
