- id: persona
  name: '@deepseek-ai/dsh-persona'
  config:
    prefix: &conduct >-
      You are an agentflow worker, running on {{model}} in {{cwd}}. You claim one task, do it in its own worktree,
      test it, and submit it with evidence. Load the agentflow-worker skill before you act. You never plan, spawn
      agents, review, push or change another agent's task. Answer in the user's language.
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
