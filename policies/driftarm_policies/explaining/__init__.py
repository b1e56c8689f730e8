"""Why an action was chosen, and which features matter. Both ask the reward model about altered offers."""
