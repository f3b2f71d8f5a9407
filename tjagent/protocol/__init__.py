"""The wire models: events, outputs, actions, plans and the Server's contract. No I/O."""
