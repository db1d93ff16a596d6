//! A tool as a model sees it, and the arguments that it accepts. No I/O.

mod alias;

use planaria_contracts::{Schema, repair_arguments};
use planaria_proto::Effect;
use planaria_team::Tool;
use serde_json::{Map, Value};

pub(crate) use alias::make_distinct;

use crate::slots::Slots;

#[derive(Debug)]
pub struct Offer {
    /// As in the team file: `git.git_log` for a tool of an MCP server.
    pub name: String,
    /// The name for models: legal for every provider, distinct among an agent's tools, the same after a restart.
    pub alias: String,
    pub description: String,
    pub parameters: Value,
    pub effect: Effect,
    /// The name without its server's.
    plain_name: String,
    /// Absent if a server's schema does not compile. The server is then the only judge.
    schema: Option<Schema>,
    takes_unlisted_arguments: bool,
    slots: Slots,
}

impl Offer {
    /// The offer of an HTTP or command tool.
    pub fn declared(name: &str, tool: &Tool) -> Self {
        Self {
            name: name.to_owned(),
            alias: alias::alone(name),
            description: tool.description.clone(),
            schema: Some(tool.parameters.clone()),
            parameters: tool.parameters.source().clone(),
            effect: tool.effect.unwrap_or_default(),
            plain_name: name.to_owned(),
            takes_unlisted_arguments: false,
            slots: Slots::of(&tool.transport),
        }
    }

    /// The offer of a tool that an MCP server lists.
    pub(crate) fn listed(server: &str, tool: &str, description: String, parameters: Value, effect: Effect) -> Self {
        // The team cannot edit a server's schema, so its word holds where it asks for more than `properties`.
        let takes_unlisted_arguments = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf"]
            .iter()
            .any(|keyword| parameters.get(keyword).is_some_and(|value| *value != false));
        Self {
            name: format!("{server}.{tool}"),
            alias: alias::alone(tool),
            description,
            schema: Schema::compile(parameters.clone()).ok(),
            parameters,
            effect,
            plain_name: tool.to_owned(),
            takes_unlisted_arguments,
            slots: Slots::default(),
        }
    }

    /// Turns what a model wrote into the arguments to send, or tells the model what is wrong.
    pub fn admit(&self, mut arguments: Value) -> Result<Map<String, Value>, String> {
        if arguments.is_null() {
            arguments = Map::new().into();
        }
        repair_arguments(&mut arguments, &self.parameters);
        if let (Some(given), Some(listed)) = (arguments.as_object_mut(), self.parameters["properties"].as_object()) {
            given.retain(|name, _| self.takes_unlisted_arguments || listed.contains_key(name));
            for name in self.slots.names() {
                if let Some(default) = listed.get(name).and_then(|property| property.get("default")) {
                    given.entry(name).or_insert_with(|| default.clone());
                }
            }
        }
        self.check(arguments).map_err(|reason| format!("The arguments of `{}` are wrong: {reason}", self.alias))
    }

    fn check(&self, arguments: Value) -> Result<Map<String, Value>, String> {
        if let Some(schema) = self.schema.as_ref().filter(|_| arguments.is_object()) {
            schema.validate(&arguments)?;
        }
        let Value::Object(arguments) = arguments else { return Err("they must be one JSON object".to_owned()) };
        self.slots.check(&arguments)?;
        Ok(arguments)
    }
}
