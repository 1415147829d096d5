"""A person in a model's place."""

from leeboard.models.base import Model, ModelError, Reply, Request


class HumanModel(Model):
    """The runtime journals the prompt for the person and waits; nothing is ever called."""

    free = True
    remote = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.person = name.partition(":")[2] or "a person"

    async def complete(self, request: Request) -> Reply:
        raise ModelError("setup", f"{self.name} answers through the run's journal, not by a call.")
