"""Other libraries' environments in the form of a MultiAgentEnv."""
