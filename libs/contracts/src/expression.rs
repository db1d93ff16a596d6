//! CEL expressions over JSON values.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::thread;

use cel::common::types::{CelList, CelString};
use cel::common::value::Val;
use cel::objects::Key;
use cel::{Context, DeclarationError, Env, ExecutionError, IdedExpr, ParseErrors, RuntimeOptions};
use regex::Regex;
use serde_json::Value;

use crate::{excerpt, syntax};

const MAX_BYTES: usize = 4096;
/// Evaluation recurses, and must fit a thread's default stack.
const MAX_NESTING: u16 = 32;
/// An unoptimised build of the parser takes about 200 kB for each level of nesting.
const PARSER_STACK_BYTES: usize = 32 << 20;
const MIXED_NUMBERS: &str = "; convert the int with double()";
/// For all the loops of one evaluation together.
const MAX_ITERATIONS: u64 = 1_000_000;

static LANGUAGE: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(language().expect("each function is added once")));

#[derive(Clone)]
pub struct Expression {
    source: String,
    tree: Arc<IdedExpr>,
    variables: Vec<String>,
}

impl Expression {
    /// Also refuses unknown functions and bad regular expressions, which CEL would find only when it runs.
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes"));
        }
        let tree = parse(source)?;
        let references = tree.references();
        let is_unknown = |name: &&str| name.starts_with(char::is_alphabetic) && LANGUAGE.function(name).is_none();
        if let Some(name) = references.functions().into_iter().filter(is_unknown).min() {
            return Err(format!("there is no function `{name}`"));
        }
        syntax::patterns(&tree).try_for_each(|pattern| regex(pattern).map(drop))?;
        let is_variable = |name: &&str| LANGUAGE.types().find_type(name).is_none();
        let mut variables: Vec<_> = references.variables().into_iter().filter(is_variable).map(String::from).collect();
        variables.sort();
        Ok(Self { source: source.to_owned(), tree: Arc::new(tree), variables })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// The names that it needs values for, sorted. The variables of its own loops are not among them.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    pub fn uses(&self, name: &str) -> bool {
        self.variables.iter().any(|variable| variable == name)
    }

    /// Each `field` that it reads as `variable.field`.
    pub fn fields_of<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        syntax::fields_of(&self.tree, variable).filter(move |_| self.uses(variable))
    }

    /// An error says why there is no answer: a missing field, values of the wrong types, or a result that is no bool.
    pub fn holds(&self, values: &[(&str, &Value)]) -> Result<bool, String> {
        match self.evaluate(values)? {
            cel::Value::Bool(holds) => Ok(holds),
            other => Err(format!("it gives {}, not true or false", kind(&other))),
        }
    }

    /// What it gives, as JSON. The keys of a map are sorted.
    pub fn value(&self, values: &[(&str, &Value)]) -> Result<Value, String> {
        to_json(&self.evaluate(values)?)
    }

    fn evaluate(&self, values: &[(&str, &Value)]) -> Result<cel::Value, String> {
        let evaluate = || {
            let mut context = Context::with_env(LANGUAGE.clone());
            for (name, value) in values.iter().filter(|(name, _)| self.uses(name)) {
                context.add_variable_from_value(*name, to_cel(value));
            }
            context.resolve(&self.tree)
        };
        match catch_unwind(AssertUnwindSafe(evaluate)) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) => Err(excerpt(&failure(&error), 300).into_owned()),
            Err(_) => Err("it cannot be evaluated on these values".into()),
        }
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.source).finish()
    }
}

/// On a thread of its own, which has the stack for it and contains a panic.
fn parse(source: &str) -> Result<IdedExpr, String> {
    thread::scope(|scope| {
        let parse = || LANGUAGE.parser().max_recursion_depth(MAX_NESTING).parse(source).map_err(misparse);
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn_scoped(scope, parse);
        let parser = parser.map_err(|error| format!("its parser cannot start: {error}"))?;
        parser.join().unwrap_or_else(|_| Err("it cannot be parsed".into()))
    })
}

fn language() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    cel::extensions::strings(&mut env)?;
    cel::add_member_overload!(env, fn find_all: (CelString, CelString) -> Result<CelList>)?;
    Ok(env)
}

fn find_all(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelList<'static>, ExecutionError> {
    let regex = regex(pattern.inner()).map_err(|reason| ExecutionError::function_error("findAll", reason))?;
    let boxed = |found: regex::Match| Box::new(CelString::from(found.as_str().to_owned())) as Box<dyn Val>;
    Ok(regex.find_iter(text.inner()).map(boxed).collect::<Vec<_>>().into())
}

fn regex(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| {
        let report = error.to_string();
        let reason = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("`{}` is not a regular expression: {reason}", excerpt(pattern, 80))
    })
}

/// Through serde every whole number would become a `uint`, and `total + 1` would fail.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => cel::Value::Bool(*truth),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => cel::Value::Int(int),
            (_, Some(uint)) => cel::Value::UInt(uint),
            _ => cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => cel::Value::String(Arc::new(text.clone())),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(fields) => {
            let fields: HashMap<_, _> = fields.iter().map(|(key, value)| (key.clone(), to_cel(value))).collect();
            cel::Value::Map(fields.into())
        }
    }
}

fn to_json(value: &cel::Value) -> Result<Value, String> {
    Ok(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(truth) => (*truth).into(),
        cel::Value::Int(int) => (*int).into(),
        cel::Value::UInt(uint) => (*uint).into(),
        cel::Value::Float(float) if float.is_finite() => (*float).into(),
        cel::Value::Float(_) => return Err("it gives a number that is not finite".into()),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(to_json).collect::<Result<_, _>>()?,
        cel::Value::Map(map) => {
            let field = |(key, value): (&Key, _)| match key {
                Key::String(name) => Ok((name.to_string(), to_json(value)?)),
                _ => Err("it gives a map with a key that is not a string".to_owned()),
            };
            map.map.iter().map(field).collect::<Result<BTreeMap<_, _>, _>>()?.into_iter().collect()
        }
        _ => return Err("it gives a value that JSON cannot hold; convert it with string()".into()),
    })
}

fn misparse(errors: ParseErrors) -> String {
    let Some(first) = errors.errors.first() else { return "it cannot be parsed".into() };
    // What follows "expecting" is a list of the grammar's own token names.
    let reason = first.msg.split(" expecting ").next().unwrap_or_default().trim_start_matches("Syntax error: ");
    if reason.contains("<EOF>") {
        "it ends too early".into()
    } else if reason.to_lowercase().contains("recursion") {
        format!("it nests or chains more than {MAX_NESTING} levels deep")
    } else {
        format!("{}, at character {}", excerpt(reason, 120), first.pos.1)
    }
}

/// The library's own messages print whole values, in Rust's notation.
fn failure(error: &ExecutionError) -> String {
    use ExecutionError::*;
    match error {
        NoSuchKey(key) => format!("there is no field `{key}`"),
        UndeclaredReference(name) => format!("`{name}` has no value"),
        IterationBudgetExceeded { limit } => format!("its loops take more than {limit} rounds"),
        NoSuchOverload(call) => {
            let (name, types) = (call.function().trim_matches(['_', '@']), call.argument_types());
            let mixes_numbers = ["int", "double"].iter().all(|number| types.iter().any(|name| name == number));
            format!(
                "`{name}` does not work on {}{}",
                types.join(" and "),
                if mixes_numbers { MIXED_NUMBERS } else { "" }
            )
        }
        UnsupportedBinaryOperator(name, left, right) => {
            let mixes_numbers = kind(left) != kind(right) && [left, right].into_iter().all(is_number);
            format!(
                "`{name}` does not work on {} and {}{}",
                kind(left),
                kind(right),
                if mixes_numbers { MIXED_NUMBERS } else { "" }
            )
        }
        ValuesNotComparable(left, right) => format!("{} cannot be compared with {}", kind(left), kind(right)),
        UnsupportedIndex(index, value) => format!("{} cannot be an index of {}", kind(index), kind(value)),
        UnsupportedKeyType(key) => format!("{} cannot be a key", kind(key)),
        UnsupportedTargetType { target } | NotSupportedAsMethod { target, .. } => {
            format!("a function does not work on {}", kind(target))
        }
        DivisionByZero(_) | RemainderByZero(_) => "it divides by zero".into(),
        Overflow(..) => "a number overflows".into(),
        IndexOutOfBounds(_) => "an index is outside its list".into(),
        DuplicateKey(_) => "a map has the same key twice".into(),
        other => other.to_string(),
    }
}

fn is_number(value: &cel::Value) -> bool {
    matches!(value, cel::Value::Int(_) | cel::Value::UInt(_) | cel::Value::Float(_))
}

fn kind(value: &cel::Value) -> &'static str {
    match value {
        cel::Value::List(_) => "a list",
        cel::Value::Map(_) => "a map",
        cel::Value::Int(_) => "an int",
        cel::Value::UInt(_) => "a uint",
        cel::Value::Float(_) => "a double",
        cel::Value::String(_) => "a string",
        cel::Value::Bool(_) => "a bool",
        cel::Value::Null => "null",
        _ => "another kind of value",
    }
}
