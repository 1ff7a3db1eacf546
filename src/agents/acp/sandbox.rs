//! Confines an ACP agent whole. The protocol cannot wrap its commands, so the agent shares their
//! sandbox, and that sandbox must let it use its own state and login.

use crate::agents::launch::Launch;
use crate::sandbox::{Confinement, Permission};

/// What a known agent needs in addition to its commands' policy.
struct Needs {
    name: &'static str,
    /// Its folders, each as a list of templates of which the first that gives a path applies.
    folders: &'static [&'static [&'static str]],
    /// The starts of the names of the variables that hold its login.
    login: &'static [&'static str],
}

#[rustfmt::skip]
const AGENTS: [Needs; 5] = [
    Needs {
        name: "gemini",
        folders: &[&["$GEMINI_CLI_HOME/.gemini", "~/.gemini"]],
        login: &["GEMINI_", "GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN"],
    },
    Needs {
        name: "qwen",
        folders: &[&["$QWEN_HOME", "~/.qwen"]],
        login: &["QWEN_", "DASHSCOPE_", "BAILIAN_", "OPENAI_API_KEY"],
    },
    Needs {
        name: "kimi",
        folders: &[&["$KIMI_CODE_HOME", "~/.kimi-code"], &["$KIMI_SHARE_DIR", "~/.kimi"]],
        login: &["KIMI_", "MOONSHOT_"],
    },
    Needs {
        name: "copilot",
        folders: &[&["$COPILOT_HOME", "~/.copilot"]],
        // It also accepts `GH_TOKEN` and `GITHUB_TOKEN`, but those are the user's tokens for the forge.
        login: &["COPILOT_"],
    },
    Needs {
        name: "opencode",
        folders: &[
            &["$XDG_DATA_HOME/opencode"], &["$XDG_STATE_HOME/opencode"],
            &["$OPENCODE_CONFIG_DIR", "$XDG_CONFIG_HOME/opencode"],
        ],
        login: &[
            "OPENCODE_", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY", "GEMINI_API_KEY",
            "GOOGLE_GENERATIVE_AI_API_KEY", "DEEPSEEK_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY",
            "MOONSHOT_API_KEY", "XAI_API_KEY",
        ],
    },
];

/// Returns the agent's confinement. `is` tells whether it is the known agent of a given name.
pub fn confinement(launch: &Launch, is: impl Fn(&str) -> bool) -> Confinement {
    let Some(mut policy) = launch.commands.policy.clone() else {
        return Confinement::UserProgram;
    };
    if let Some(needs) = AGENTS.iter().find(|needs| is(needs.name)) {
        for templates in needs.folders {
            policy.reveal_first(templates, Permission::Write);
        }
        let variables = &mut policy.variables;
        let is_login = |name: &String| needs.login.iter().any(|start| name.starts_with(start));
        let logins = variables.withheld().into_iter().filter(is_login);
        variables.passed.extend(logins);
    }
    Confinement::Policy(policy)
}
