"""Personalizer's calls, as decisions and rewards."""

import asyncio
from collections.abc import Sequence

import msgspec

from driftarm.join.attempts import Asked
from driftarm.join.by_key import Finder
from driftarm.join.decisions import Decisions
from driftarm.join.joiner import Joiner
from driftarm.join.placing import find_record
from driftarm.join.records import Seen
from driftarm.join.rewards import Rewards
from driftarm.personalizer.namespaces import Namespaces
from driftarm.personalizer.schema import (
    MultiSlotRankRequest,
    MultiSlotRankResponse,
    RankedAction,
    RankRequest,
    RankResponse,
    SlotResponse,
)
from driftarm.runtime.names import checked_name
from driftarm_policies.api.errors import Conflict, InvalidInput
from driftarm_policies.api.messages import Action, DecideRequest, Decision, RewardRequest, Slot


class Adapter:
    def __init__(self, decisions: Decisions, rewards: Rewards, finder: Finder, joiner: Joiner) -> None:
        self._decisions, self._joiner = decisions, joiner
        self.activate, self.reward = rewards.report, finder.reward

    async def rank(self, bandit: str, asked: RankRequest) -> RankResponse:
        excluded = set(asked.excluded_actions or ())
        merged = Namespaces(len(asked.actions)).merged
        actions = [Action(a.id, merged(a.features or [])) for a in asked.actions if a.id not in excluded]
        if not actions:
            raise InvalidInput("`excludedActions` leaves no action to choose.")
        request = DecideRequest(
            bandit=bandit,
            id=asked.event_id or None,
            context=merged(asked.context_features or []),
            actions=actions,
            deferred=bool(asked.defer_activation),
        )
        decision = await self._decide(request, actions[0].id)
        probabilities = decision.probabilities or [0.0] * len(actions)
        ranking = [RankedAction(a.id, p) for a, p in zip(actions, probabilities, strict=True)]
        ranking.sort(key=lambda ranked: (ranked.id != decision.action, -ranked.probability))
        ranking += [RankedAction(action.id, 0.0) for action in asked.actions if action.id in excluded]
        return RankResponse(ranking, decision.id, None if decision.action is None else ranking[0].id)

    async def rank_slots(self, bandit: str, asked: MultiSlotRankRequest) -> MultiSlotRankResponse:
        merged, offered = Namespaces(len(asked.actions)).merged, {action.id for action in asked.actions}
        request = DecideRequest(
            bandit=bandit,
            id=asked.event_id or None,
            context=merged(asked.context_features or []),
            actions=[Action(action.id, merged(action.features or [])) for action in asked.actions],
            slots=[
                Slot(slot.id, merged(slot.features or []), sorted(offered & {*(slot.excluded_actions or ())}))
                for slot in asked.slots
            ],
            deferred=bool(asked.defer_activation),
        )
        decision = await self._decide(request, [slot.baseline_action for slot in asked.slots])
        return MultiSlotRankResponse(
            [SlotResponse(s.id, s.action) for s in decision.slots or ()], decision.id
        )

    async def reward_slots(self, requests: Sequence[RewardRequest]) -> None:
        """The requests are for one decision. If one names an unknown slot, none is stored.

        A slot that already has another reward keeps it, and that is no error.
        """
        bandit, decision_id = checked_name(requests[0].bandit), str(requests[0].id)
        match await find_record(self._joiner, bandit, decision_id).answer:
            case [b"held", *stored], _:
                known = {slot.id for slot in Seen.read(*stored).record.draw.slots or ()}
                if unknown := [each.slot for each in requests if each.slot not in known]:
                    message = (
                        f"The decision {decision_id!r} has no slot {unknown[0]!r}, so no reward was stored."
                    )
                    raise InvalidInput(message, code="unknown_slot")
        for result in await asyncio.gather(*map(self.reward, requests), return_exceptions=True):
            if isinstance(result, BaseException) and not isinstance(result, Conflict):
                raise result

    async def _decide(self, request: DecideRequest, own_choice: str | list[str | float]) -> Decision:
        """Under a roll-out the caller's own choice is the baseline, as in Personalizer's apprentice mode."""
        await self._decisions.admission.admit(checked_name(request.bandit), msgspec.json.encode(request))
        copy, deadline = await self._decisions.load(request.bandit, self._decisions.deadline())

        async def ask(baseline: str | list[str | float] | None) -> Decision:
            body = msgspec.json.encode(msgspec.structs.replace(request, baseline=baseline))
            asked = Asked.read(body, self._joiner.loop.create_future(), deadline)
            asked.has_baseline = True
            await self._decisions.finish(await self._decisions.attempt([asked]))
            return await asked.answer

        if copy.config.rollout.needs_baseline:
            return await ask(own_choice)
        try:
            return await ask(None)
        except InvalidInput as error:
            if error.code != "baseline_required":
                raise
        return await ask(own_choice)  # another replica has just begun the roll-out
