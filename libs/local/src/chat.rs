//! Words each role's prompt for a small model, which follows worked examples far better than rules.
//!
//! The default model makes some choices by a hair: run the tests on the real model after any change of wording.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{Exchange, Prompt, Reply, Role, Tool};

/// An agent that has tools starts its reply with this or with a call. Without such words it calls again and again.
pub(crate) const ANSWER: &str = "ANSWER ";

#[derive(Debug, PartialEq, Eq)]
pub struct Turn {
    pub speaker: &'static str,
    pub text: String,
}

/// The system's turn, then the user's and the assistant's by turns, ending with the user's.
pub fn turns(prompt: &Prompt) -> Vec<Turn> {
    let goal = prompt.goal.trim();
    let (rule, mut texts) = match &prompt.role {
        Role::Agent { run_goal, inputs, tools, exchanges, output } => {
            let background = run_goal.iter().map(|goal| format!("Your task is one part of a larger job: {goal}"));
            if tools.is_empty() {
                let results: Vec<_> = inputs.iter().chain(exchanges.iter().map(|past| &past.result)).collect();
                let question =
                    [list("Results", results), goal.into(), output.as_ref().map(in_json).unwrap_or_default()];
                (lines(background), vec![lines(question)])
            } else {
                let rule = "Call the one tool that does the task. Copy the arguments from the task.".to_owned();
                (lines(background.chain([rule])), tool_use(goal, inputs, tools, exchanges, output.as_ref()))
            }
        }
        Role::Planner { agents } => {
            ("Split the goal into tasks, one for each thing that it names.".into(), planning(goal, agents))
        }
        Role::FinalAnswer { results, output } => {
            let form = if output.is_some() { "JSON" } else { "one sentence" };
            (format!("Answer the goal in {form}, using every result."), summing_up(goal, results, output.as_ref()))
        }
        Role::Critic { shape } => (String::new(), vec![lines([goal.into(), in_json(shape)])]),
    };
    // Last, so that the cache still holds everything before them.
    let question = texts.pop().into_iter().chain(prompt.critiques.iter().map(|critique| format!("Note: {critique}")));
    texts.push(lines(question));
    let system = Turn { speaker: "system", text: lines([prompt.instructions.trim().into(), rule]) };
    let rest = ["user", "assistant"].into_iter().cycle().zip(texts).map(|(speaker, text)| Turn { speaker, text });
    [system].into_iter().filter(|turn| !turn.text.is_empty()).chain(rest).collect()
}

/// Reads a reply that has followed the role's grammar.
pub fn reply(role: &Role, text: &str) -> Reply {
    let tools = if let Role::Agent { tools, .. } = role { tools.as_slice() } else { &[] };
    let call = tools.iter().find_map(|tool| {
        let arguments = text.strip_prefix(&call_opening(&tool.name))?.strip_suffix('}')?;
        Some(Reply::Call { tool: tool.name.clone(), arguments: arguments.into() })
    });
    let answer = text.strip_prefix(ANSWER).filter(|_| !tools.is_empty()).unwrap_or(text);
    call.unwrap_or_else(|| Reply::Answer(answer.trim_end().into()))
}

pub(crate) fn call_opening(tool: &str) -> String {
    format!(r#"CALL {{"name": {}, "arguments": "#, Value::from(tool))
}

fn tool_use(goal: &str, inputs: &[String], tools: &[Tool], past: &[Exchange], output: Option<&Value>) -> Vec<String> {
    let task = |tools: &[&str], inputs: &[String], goal| {
        lines([list("Tools", tools), list("Known", inputs), format!("Task: {goal}")])
    };
    let call = |tool: &str, arguments: &str| format!("{}{}}}", call_opening(tool), spaced(arguments));
    let result = |result: &str, schema: Option<&Value>| {
        let form = schema.map_or("Answer in one sentence.".into(), in_json);
        format!("Result: {}\n{form} Copy the values from the result.", spaced(result))
    };
    let example = |found: &str, answer: Value, sentence| {
        let schema = output.map(|_| json!({"properties": answer}));
        [result(found, schema.as_ref()), format!("{ANSWER}{}", example_answer(output, &answer, sentence))]
    };
    let mut texts = vec![
        task(
            &["post_note(channel, text): Post a note to a channel.", "find_film(title): Find a film in the archive."],
            &[],
            "How long is Blade Runner?",
        ),
        call("find_film", r#"{"title": "Blade Runner"}"#),
    ];
    texts.extend(example(
        r#"{"title": "Blade Runner", "reel": "K8", "minutes": 117}"#,
        json!({"title": "Blade Runner", "minutes": 117}),
        "Blade Runner is 117 minutes long.",
    ));
    texts.extend([
        task(&["rent_van(van, days): Rent a van.", "get_driver(id): Look a driver up."], &[], "Rent V-35 for 4 days."),
        call("rent_van", r#"{"van": "V-35", "days": 4}"#),
    ]);
    texts.extend(example(
        r#"{"rental": "r_58", "van": "V-35", "price": 96.5}"#,
        json!({"rental": "r_58"}),
        "V-35 is rented as r_58 for a price of 96.5.",
    ));
    let signature = |tool: &Tool| format!("{}({}): {}", tool.name, fields(&tool.parameters), tool.description.trim());
    let signatures: Vec<_> = tools.iter().map(signature).collect();
    texts.push(task(&Vec::from_iter(signatures.iter().map(String::as_str)), inputs, goal));
    texts.extend(past.iter().flat_map(|past| [call(&past.tool, &past.arguments), result(&past.result, output)]));
    texts
}

fn planning(goal: &str, agents: &[(String, String)]) -> Vec<String> {
    let question = |agents: &str, goal: &str| format!("Agents:\n{agents}\nGoal: {goal}");
    let plan = |agent: &str, goals: &[&str]| {
        let task = |(id, goal)| json!({"id": format!("t{id}"), "agent": agent, "goal": goal, "needs": []});
        spaced(&json!({"tasks": Vec::from_iter((1..).zip(goals).map(task))}).to_string())
    };
    vec![
        question("archivist: Finds one film.", "Do we have Alien, Vertigo and Casablanca?"),
        plan("archivist", &["Find the film Alien.", "Find the film Vertigo.", "Find the film Casablanca."]),
        question("porter: Checks one room.", "Please report the state of rooms N4, G9, and W2"),
        plan("porter", &["Check room N4.", "Check room G9.", "Check room W2."]),
        question("courier: Tracks one parcel.", "Where is parcel 6804 now?"),
        plan("courier", &["Track parcel 6804."]),
        question(
            "guard: Looks up one train.\nplumber: Gets the reading of one meter.",
            "Which reads higher, meter 27 or meter 83?",
        ),
        plan("plumber", &["Get the reading of meter 27.", "Get the reading of meter 83."]),
        question(&lines(agents.iter().map(|(name, description)| format!("{name}: {}", description.trim()))), goal),
    ]
}

fn summing_up(goal: &str, results: &[String], output: Option<&Value>) -> Vec<String> {
    let question = |results: String, goal: &str, schema: Option<&Value>| {
        lines([results, format!("Goal: {goal}"), schema.map(in_json).unwrap_or_default()])
    };
    let example = |name: &str, results: &[Value], goal, sentence| {
        let answer = json!({name: results});
        let schema = output.map(|_| json!({"properties": answer}));
        let results = list("Results", results.iter().map(Value::to_string));
        [question(results, goal, schema.as_ref()), example_answer(output, &answer, sentence)]
    };
    let films = example(
        "films",
        &[json!({"title": "Alien", "minutes": 117}), json!({"title": "Vertigo", "minutes": 128})],
        "How long are Alien and Vertigo?",
        "Alien has 117 minutes and Vertigo has 128 minutes.",
    );
    let trains = example(
        "trains",
        &[
            json!({"train": "IC7", "seats": 26}),
            json!({"train": "RE50", "seats": 0}),
            json!({"train": "S14", "seats": 9}),
        ],
        "How many seats are left on IC7, RE50 and S14?",
        "IC7 has 26 seats, RE50 has 0 seats and S14 has 9 seats.",
    );
    films.into_iter().chain(trains).chain([question(list("Results", results), goal, output)]).collect()
}

/// Examples answer in the form that the real answer must have.
fn example_answer(output: Option<&Value>, json: &Value, sentence: &str) -> String {
    if output.is_some() { spaced(&json.to_string()) } else { sentence.into() }
}

fn in_json(schema: &Value) -> String {
    match fields(schema).as_str() {
        "" => "Answer in JSON.".into(),
        fields => format!("Answer in JSON with {fields}."),
    }
}

fn fields(schema: &Value) -> String {
    let names = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
    Vec::from_iter(names).join(", ")
}

fn list(heading: &str, items: impl IntoIterator<Item: AsRef<str>>) -> String {
    let items = lines(items.into_iter().map(|item| spaced(item.as_ref())));
    if items.is_empty() { items } else { format!("{heading}:\n{items}") }
}

fn lines(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

/// Spaces JSON as the grammar does, so that the model can copy it token for token. Works on the text, which keeps
/// every digit of a long number.
fn spaced(text: &str) -> String {
    if serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.trim().into();
    }
    let (mut spaced, mut in_string, mut escaped) = (String::new(), false, false);
    for character in text.chars() {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        match character {
            ',' | ':' if !in_string => spaced.extend([character, ' ']),
            _ if !in_string && character.is_whitespace() => {}
            _ => spaced.push(character),
        }
    }
    spaced
}
