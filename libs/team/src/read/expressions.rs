//! CEL expressions, and what each place lets them see.

use planaria_contracts::Expression;

use super::Reader;
use crate::error::Mistake;
use crate::wording::{quoted, suggestion};
use crate::yaml::Node;

pub(super) struct Scope {
    /// As in "which a check cannot see".
    viewer: &'static str,
    variables: &'static [&'static str],
    example: &'static str,
}

pub(super) const ANSWER: Scope = Scope {
    viewer: "a check",
    variables: &["output", "goal", "outputs", "calls"],
    example: "output.total > 0 && size(output.items) <= 10",
};
pub(super) const RESULT: Scope =
    Scope { viewer: "a tool's contract", variables: &["result", "args"], example: "result.id == args.id" };
pub(super) const FAILURE: Scope =
    Scope { viewer: "`on_failure`", variables: &["goal", "failure"], example: "goal + ': ' + failure.message" };

impl Reader<'_> {
    pub(super) fn expression(&mut self, node: &Node, what: &str, scope: &Scope) -> Option<Expression> {
        let source = self.filled_text(node, what)?;
        let expression = match Expression::compile(source) {
            Ok(expression) => expression,
            Err(reason) => {
                let message = format!("the expression {} is not valid: {reason}", quoted(source));
                let help = format!("write it in CEL, as in `{}`", scope.example);
                return self.refuse("bad_expression", node, message, help);
            }
        };
        for name in expression.variables().iter().filter(|name| !scope.variables.contains(&name.as_str())) {
            let (problem, help) = match name.as_str() {
                "inputs" | "item" => ("is not supported by this version".into(), suggestion("", scope.variables)),
                _ => (format!("{} cannot see", scope.viewer), suggestion(name, scope.variables)),
            };
            let message = format!("the expression {} uses `{name}`, which {problem}", quoted(source));
            self.note(Mistake::new("bad_expression", &node.span, message, help));
        }
        Some(expression)
    }
}
