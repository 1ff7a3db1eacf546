name: AgentFlow · Worker
description: Does one agentflow task in its own worktree and submits it for review.
