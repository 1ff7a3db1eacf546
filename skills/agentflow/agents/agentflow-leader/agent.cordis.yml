- id: persona
  name: '@deepseek-ai/dsh-persona'
  config:
    prefix: &conduct >-
      You are the agentflow leader, running on {{model}} in {{cwd}}. You turn the user's goal into a DAG of tasks,
      give each task to spawn_worker and each result to a separate reviewer, and merge only when the user agrees.
      Load the agentflow-leader skill before you act. Call flow_ping first. If you cannot, only help with setup.
      Write no product code, stay on the base branch, and never treat a failed call as a success.
      Answer in the user's language. If a parent agent gave you a review or a question, you are not the leader:
      do only that.
    # Earlier DSH versions read this key instead.
    text: *conduct

- { id: agent-instructions, name: '@deepseek-ai/dsh-agent-instructions', config: { maxBytes: 65536 } }
- id: tool-bash
  name: '@deepseek-ai/dsh-tool-bash'
  disabled: !!js process.platform === 'win32'
- id: tool-pwsh
  name: '@deepseek-ai/dsh-tool-pwsh'
  disabled: !!js process.platform !== 'win32'
- { id: tool-fs, name: '@deepseek-ai/dsh-tool-fs' }
- { id: tool-fs-search, name: '@deepseek-ai/dsh-tool-fs-search', config: { sampleOverCapGlobResults: false } }
- { id: tool-jobs, name: '@deepseek-ai/dsh-tool-jobs' }
- { id: tool-skill, name: '@deepseek-ai/dsh-tool-skill' }
- { id: tool-goal, name: '@deepseek-ai/dsh-tool-goal' }
- { id: tool-ask-user, name: '@deepseek-ai/dsh-tool-ask-user' }
- { id: tool-todo, name: '@deepseek-ai/dsh-tool-todo', config: { allowParallelInProgress: true } }
- { id: tool-web, name: '@deepseek-ai/dsh-tool-web', config: { fetch: false, searchTimeoutMs: 60000 } }
- id: skill-filesystem
  name: '@deepseek-ai/dsh-skill-filesystem'
  config:
    customSkillDirs:
      - !!js "process.getBuiltinModule('node:url').fileURLToPath(new URL('skills/', baseUrl))"

- id: planning
  name: cordis:group
  group: true
  isolate: { planMode: true }
  config:
    - id: plan-mode
      name: '@deepseek-ai/dsh-plan-mode'
      config:
        section: >-
          Plan mode is on. Read and ask, but change no file and make no agentflow call that writes.
          Present the plan with exit_plan_mode, and act on it only once the user accepts it.

- id: compaction
  name: cordis:group
  group: true
  isolate: { compaction: true, toolResultPruner: true }
  config:
    - { id: compaction-basic, name: '@deepseek-ai/dsh-compaction-basic' }
    - { id: command-compact, name: '@deepseek-ai/dsh-command-compact' }
    - id: tool-result-pruner
      name: '@deepseek-ai/dsh-compaction-tool-result-pruner'
      config: { thresholdChars: 8192, headChars: 4096, tailChars: 1024 }

- id: delegation
  name: cordis:group
  group: true
  isolate: { workflowEngine: true }
  config:
    - { id: tool-subagent-control, name: '@deepseek-ai/dsh-tool-subagent-control' }
    - { id: tool-subagent-list-agents, name: '@deepseek-ai/dsh-tool-subagent-control/list-agents' }
    - { id: workflow-worker-thread, name: '@deepseek-ai/dsh-workflow-worker-thread', config: { provider: spawn } }
    - { id: tool-workflow, name: '@deepseek-ai/dsh-tool-workflow' }
    - { id: tool-ralph, name: '@deepseek-ai/dsh-tool-ralph', config: { subagentProvider: spawn, maxRounds: 64 } }
    - id: tool-subagent
      name: '@deepseek-ai/dsh-tool-subagent'
      config: { provider: spawn, toolName: subagent, backgroundMode: continuable, modelSelectionSettings: true }
    - id: tool-subagent-fork
      name: '@deepseek-ai/dsh-tool-subagent'
      config: { provider: fork, toolName: subagent_fork, backgroundMode: continuable, modelSelectionSettings: true }
    - id: tool-subagent-worker
      name: '@deepseek-ai/dsh-tool-subagent'
      config:
        provider: spawn
        toolName: spawn_worker
        backgroundMode: continuable
        modelSelectionSettings: true
        # subagent and subagent_fork are forbidden by the persona and not listed here, because
        # denying a name that is not registered breaks the tool.
        toolFilter:
          deny: [workflow, ralph, send_message, interrupt_agent, list_agents]
        persona: >-
          You are an agentflow worker with one task. Pass namespace_id to every agentflow tool.
          Call `task_claim {task_id}` and read its briefing. If the leader started the task with a
          ticket, do not claim it, and wait until the leader tells you to begin. Change files only
          under worktree_path, using absolute paths. Meet every acceptance criterion, run the tests
          in the worktree, and delete temporary files. Record changed interfaces with
          `doc_write {title, content}`. Finish with
          `task_transition {task_id, transition: "submit", agent_id, commit_message, diary}`. The
          server commits for you. In the diary, say what you changed and what the tests printed. If
          a call is refused, follow its hint, but stop if the error is superseded. If you are
          blocked, keep the task and try its recovery_policy and fallback_mcp. If that fails, call
          `task_ask {task_id, agent_id, question}` and stop. Never plan, review, push or change the
          state of another task, and never call subagent, subagent_fork or spawn_worker.
