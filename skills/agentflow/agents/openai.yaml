interface:
  display_name: agentflow
  short_description: Take a feature through a team of agents to a reviewed branch
  default_prompt: Use $agentflow to show the state of this project and what to do next.
