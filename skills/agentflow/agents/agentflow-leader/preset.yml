name: AgentFlow · Leader
description: Takes a one-sentence goal through planning, parallel workers and review to a merged branch.
