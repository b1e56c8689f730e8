"""Running beside an old rule: who gets the policy, what it earns, and how much it may lose."""
