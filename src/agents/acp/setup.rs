//! The requests that put a new session into a mode in which it asks, and give it the declared model.

use serde_json::{Value, json};

/// The names that agents have for the mode in which they can work but ask first, the surest first.
const ASKING_MODES: [&str; 6] = ["default", "manual", "build", "agent", "interactive", "ask"];

pub struct Request {
    pub method: &'static str,
    pub params: Value,
    /// The session is already so, and a refusal does no harm.
    pub is_redundant: bool,
}

/// `session` is the reply to `session/new`.
pub fn requests(session: &Value, model: Option<&str>) -> Vec<Request> {
    let mode = Choice::offered(session, "mode").and_then(|choice| {
        let is_named = |id: &&str, name: &str| id.rsplit('#').next() == Some(name);
        let asking = ASKING_MODES
            .iter()
            .find_map(|name| choice.values.iter().copied().find(|id| is_named(id, name)));
        Some(choice.request(session, asking.or(choice.current)?))
    });
    let model = model
        .zip(Choice::offered(session, "model"))
        .map(|(model, choice)| {
            // OpenCode puts the provider before a model's name.
            let with_provider = choice
                .values
                .iter()
                .copied()
                .find(|id| id.split_once('/').is_some_and(|it| it.1 == model));
            choice.request(
                session,
                with_provider
                    .filter(|_| !choice.values.contains(&model))
                    .unwrap_or(model),
            )
        });
    mode.into_iter().chain(model).collect()
}

struct Choice<'a> {
    category: &'static str,
    /// `None` for an agent that has only the older, separate methods.
    option_id: Option<&'a str>,
    values: Vec<&'a str>,
    current: Option<&'a str>,
}

impl<'a> Choice<'a> {
    fn offered(session: &'a Value, category: &'static str) -> Option<Self> {
        let list = |value: &'a Value| value.as_array().into_iter().flatten();
        if let Some(option) = list(&session["configOptions"])
            .find(|it| it["category"] == category || it["id"] == category)
        {
            // Values may come in groups.
            let choices = list(&option["options"]).flat_map(|it| list(&it["options"]).chain([it]));
            let values = choices.filter_map(|it| it["value"].as_str()).collect();
            return Some(Self {
                category,
                option_id: option["id"].as_str(),
                values,
                current: option["currentValue"].as_str(),
            });
        }
        let [state, available, id, current] = match category {
            "mode" => ["modes", "availableModes", "id", "currentModeId"],
            _ => ["models", "availableModels", "modelId", "currentModelId"],
        };
        let state = session.get(state).filter(|state| state.is_object())?;
        let values = list(&state[available])
            .filter_map(|it| it[id].as_str())
            .collect();
        Some(Self {
            category,
            option_id: None,
            values,
            current: state[current].as_str(),
        })
    }

    fn request(&self, session: &Value, value: &str) -> Request {
        let id = &session["sessionId"];
        let (method, params) = match (self.option_id, self.category) {
            (Some(option), _) => (
                "session/set_config_option",
                json!({"sessionId": id, "configId": option, "value": value}),
            ),
            (None, "mode") => (
                "session/set_mode",
                json!({"sessionId": id, "modeId": value}),
            ),
            (None, _) => (
                "session/set_model",
                json!({"sessionId": id, "modelId": value}),
            ),
        };
        Request {
            method,
            params,
            is_redundant: self.current == Some(value),
        }
    }
}
