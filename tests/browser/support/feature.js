// A scripted team that builds a rate limiter. The tests of goals, amendments and reviews share it.

import { Sandbox } from "./sandbox.js";

export const GOAL = "Add rate limiting to the API";

export const PLAN = `# Rate limiting

Refuse a client's **11th** request in a second.

## Task limit: Count each client's requests

Files: limit.sh

Keep one counter for each client.

Done when:
- The 11th request is refused

## Task docs: Document the limit

After: limit

Say in the README what the limit is.
`;

const KEY_TASK = `
## Task key: Limit by API key

Count requests by key, and no longer by address.
`;

const VERDICT = {
  decision: "pass",
  reason: "Each requirement holds.",
  summary: "Adds `limit.sh`, which refuses a client's 11th request in a second.",
  requirements: [
    {
      requirement: "An 11th request in a second is refused",
      command: "sh limit.sh 10 && ! sh limit.sh 11",
      location: "limit.sh:3",
    },
    { requirement: "The limit is documented in README.md" },
  ],
  notes: ["Counts are lost on a restart."],
};

/**
 * The planner asks a question while the file `curious` exists. The worker's limit is off by one
 * until the file `careful` exists, and the final review always passes, so only its evidence finds
 * that. The worker also changes CLAUDE.md, which raises a flag. Each briefing is kept in `briefings`.
 */
const AGENT = `
briefing=$(cat)
printf '%s\\n' "$briefing" >> "$HOME/briefings"
while test -e "$HOME/pause-$AGENTFLOW_ROLE"; do sleep 0.05; done
usage='"cost_usd": 0.25, "input_tokens": 1200, "cached_input_tokens": 8000, "output_tokens": 300'
case $AGENTFLOW_ROLE:$AGENTFLOW_TASK_ID:$briefing in
  planner:*)
    if rm "$HOME/curious" 2> /dev/null; then echo '{"question": "Per second or per minute?"}'; exit; fi
    case $briefing in
      *"in Markdown, please"*) sed 's/Document the limit/Write the manual/' "$HOME/plan.md" ;;
      *) cat "$HOME/plan.md" ;;
    esac
    case $briefing in *"by API key"*) cat "$HOME/key-task.md" ;; esac ;;
  *"final review of the branch"*) sed "s/^{/{$usage, /" "$HOME/verdict.json" ;;
  reviewer:*) echo "{$usage, \\"decision\\": \\"pass\\", \\"reason\\": \\"It reads well.\\"}" ;;
  worker:rate-limiting-docs:*) echo "A client may send 10 requests a second." >> README.md; echo "{$usage}" ;;
  worker:rate-limiting-key:*) echo "key" > limit-by.txt; echo "{$usage}" ;;
  worker:*)
    test -e "$HOME/careful" && limit=10 || limit=11
    printf '#!/bin/sh\\n# %s\\ntest "$1" -le %s && echo allowed || { echo refused; exit 1; }\\n' \\
      "Written for $AGENTFLOW_TASK_ID." $limit > limit.sh
    echo "Run limit.sh before you commit." > CLAUDE.md
    echo "Wrote the limiter."; echo "{$usage}" ;;
esac
`;

/** Returns a sandbox with the project `p`, which has the scripted team and no DAG. */
export function sandboxWithTeam(t, files = {}) {
  const sandbox = new Sandbox(t);
  // Evidence is run only where agents may run anything, and not every kernel has Landlock.
  sandbox.env.AGENTFLOW_SANDBOX = "external";
  sandbox.call("project_init", { project_id: "p", workdir: sandbox.repo });
  sandbox.agent(AGENT, 'operations.lint.run = ["true"]\nreview.checks = ["lint"]');
  sandbox.write(sandbox.dir, {
    "plan.md": PLAN,
    "key-task.md": KEY_TASK,
    "verdict.json": `${JSON.stringify(VERDICT)}\n`,
    ...files,
  });
  return sandbox;
}
