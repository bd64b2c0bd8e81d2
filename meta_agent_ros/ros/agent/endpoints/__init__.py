"""The agent node's actions and services. Each module has `attach(agent: AgentNode)`."""
