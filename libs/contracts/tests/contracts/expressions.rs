use planaria_contracts::Expression;
use proptest::prelude::*;
use serde_json::{Value, json};

fn on(source: &str, output: Value) -> Result<bool, String> {
    Expression::compile(source).unwrap().holds(&[("output", &output)])
}

#[test]
fn an_answer_can_be_checked_against_the_goal_the_tasks_and_the_calls() {
    let goal = json!("How many of A-1 and B-22 are left?");
    let outputs = json!({"t1": {"sku": "A-1", "units": 3}, "t2": {"sku": "B-22", "units": 0}});
    let calls = json!({"get_stock": [{"args": {"sku": "A-1"}, "result": {"units": 3}}]});
    let holds = |source: &str, output: &Value| {
        let values = [("output", output), ("goal", &goal), ("outputs", &outputs), ("calls", &calls)];
        Expression::compile(source).unwrap().holds(&values).unwrap()
    };
    let right = json!({"units": 3, "stock": [{"sku": "A-1", "units": 3}, {"sku": "B-22", "units": 0}]});
    let wrong = json!({"units": 4, "stock": [{"sku": "A-1", "units": 0}]});
    for source in [
        "output.stock.all(s, outputs.exists(k, outputs[k].sku == s.sku && outputs[k].units == s.units))",
        "goal.findAll('[A-Z]-[0-9]+').all(x, output.stock.exists(s, s.sku == x))",
        "calls.get_stock.exists(c, c.result.units == output.units && goal.contains(c.args.sku))",
    ] {
        assert!(holds(source, &right) && !holds(source, &wrong), "{source}");
    }
}

#[test]
fn numbers_compare_by_value() {
    for (source, output) in [
        ("output + 1 == 2", json!(1)),
        ("output == 12 && output > 11 && output <= 12", json!(12.0)),
        ("output == 12.0 && output < 12.5 && output in [12.0]", json!(12)),
        ("output == [1, {'a': 2}]", json!([1.0, {"a": 2.0}])),
        ("output != 9007199254740992", json!(9007199254740993_u64)),
        ("output > 9223372036854775807", json!(u64::MAX)),
    ] {
        assert_eq!(on(source, output), Ok(true), "{source}");
    }
}

#[test]
fn the_usual_functions_are_there() {
    let source = "has(output.s) && size(output) == 2 && output.s.lowerAscii().split(' ')[0].matches('^a') \
        && type(output.n) == int && double(output.n) / 2.0 == 1.5 && string(dyn(3)) == '3' && int('3') == 3 \
        && [1, 2].map(x, x * 2).filter(x, x > 2).exists_one(x, x == 4) && (true ? !false : -1 < 0) && output != null";
    assert_eq!(Expression::compile(source).unwrap().variables(), ["output"]);
    assert_eq!(on(source, json!({"s": "A b", "n": 3})), Ok(true));
}

#[test]
fn loop_variables_are_not_variables() {
    let expression = Expression::compile("output.all(x, calls.find.exists(c, c == x))").unwrap();
    assert_eq!(expression.variables(), ["calls", "output"]);
    assert!(expression.uses("calls") && !expression.uses("x"));
    assert_eq!(expression.fields_of("calls").collect::<Vec<_>>(), ["find"]);
}

#[test]
fn what_could_never_run_is_refused_when_compiled() {
    for (source, reason) in [
        ("output.total >", "ends too early"),
        ("", "ends too early"),
        ("len(output) > 0", "no function `len`"),
        ("output.all(x, x.matches('('))", "not a regular expression"),
        ("goal.findAll('[') == []", "not a regular expression"),
        ("output = 1", "character 8"),
    ] {
        let message = Expression::compile(source).unwrap_err();
        assert!(message.contains(reason), "{source}: {message}");
    }
}

#[test]
fn a_failure_says_why_in_plain_words() {
    for (source, reason) in [
        ("output.n", "it gives an int, not true or false"),
        ("output.total > 0", "there is no field `total`"),
        ("output.n / 0 == 1", "it divides by zero"),
        ("output.n * 9223372036854775807 > 0", "a number overflows"),
        ("output.n * 1.5 > 0", "convert the int with double()"),
        ("output.n > 'a'", "string"),
        ("goal == ''", "`goal` has no value"),
    ] {
        let message = on(source, json!({"n": 2})).unwrap_err();
        assert!(message.contains(reason), "{source}: {message}");
    }
}

#[test]
fn loops_are_bounded() {
    let message = on("output.all(a, output.all(b, output.all(c, true)))", json!(vec![0; 1000])).unwrap_err();
    assert!(message.contains("1000000 rounds"), "{message}");
}

#[test]
fn no_depth_overflows_the_stack() {
    let shapes = [("(", ")"), ("[", "]"), ("{1:", "}"), ("size(", ")"), ("!", ""), ("-", ""), ("1+", ""), ("1<", "")];
    let more =
        [("", ".a"), ("", "[0]"), ("", ".size()"), ("a||", ""), ("a?1:", ""), ("a.all(a,", ")"), ("!(1+", ".a)")];
    for (open, close) in shapes.into_iter().chain(more) {
        for depth in [8, 15, 16, 30, 31, 32, 33, 100, 4090 / (open.len() + close.len())] {
            let source = format!("{}a{}", open.repeat(depth), close.repeat(depth));
            if let Ok(expression) = Expression::compile(&source) {
                _ = expression.holds(&[("a", &json!([1]))]);
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_source_compiles_or_is_refused(
        source in r#"(output|\.a|\.all\(x,|x|size|[()\[\]{}!<?:,'"+*/%é\\-]|==|&&|1|2\.5|0x|1u| in ){0,10}"#,
        output in crate::any_json(),
    ) {
        if let Ok(expression) = Expression::compile(&source) {
            _ = expression.holds(&[("output", &output)]);
        }
    }

    #[test]
    fn every_value_equals_itself(output in crate::any_json()) {
        prop_assert_eq!(on("output == output", output), Ok(true));
    }
}
