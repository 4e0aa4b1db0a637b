"""The one history that the clarifier, the reasoner and the critic all read and add to."""

from erp_ai.agent import history
from erp_ai.agent.analyst.dossier import Dossier
from erp_ai.errors import TurnError
from erp_ai.llm.endpoint import Message, Role
from erp_ai.llm.models import Models
from erp_ai.llm.text_protocol import joined

MAX_REPLY = 8_000  # characters kept of one reply; its end holds the conclusion
MIN_BUDGET = 3_000


class Discussion:
    def __init__(self, dossier: Dossier, models: Models) -> None:
        self.dossier, self.models = dossier, models
        self._rounds: list[list[Message]] = []
        self._ceilings: dict[Role, int] = {}

    def ask(self, role: Role, task: str) -> str:
        model = self.models[role]
        budget = max(MIN_BUDGET, history.capacity(model.endpoint))
        request = {"role": "user", "content": task}
        messages = self._messages(request, self._ceilings.get(role, budget))
        try:
            text = model.ask(messages).text
        except TurnError as error:
            if error.kind != "context":
                raise
            self._ceilings[role] = history.size(messages) // 2
            text = model.ask(self._messages(request, self._ceilings[role])).text
        self._rounds.append([request, {"role": "assistant", "content": text[-MAX_REPLY:]}])
        return text

    def _messages(self, request: Message, budget: int) -> list[Message]:
        """The oldest rounds go first. The user's words and the round being answered always stay."""
        system = {"role": "system", "content": self.dossier.background(budget // 2)}
        words = {"role": "user", "content": self.dossier.request(budget // 4)}
        rounds = list(self._rounds)
        while True:
            messages = [system, words, *(message for pair in rounds for message in pair), request]
            if len(rounds) <= 1 or history.size(messages) <= budget:
                return joined(messages)
            del rounds[0]
