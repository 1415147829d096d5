"""The ways that one message is written. `messages.DIALECTS` lists them."""
