"""Carries one plan out, wave by wave."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from descheduler.cluster import gangs
from descheduler.cluster.objects import Reference
from descheduler.decisions.codes import Code
from descheduler.decisions.plan import Step
from descheduler.decisions.proposals import Kind, Proposal, Verdict, passed
from descheduler.evictor.evictor import Ruling
from descheduler.evictor.rules import Inputs, Rules
from descheduler.execution.dispatch import Dispatch
from descheduler.execution.flights import SCHEDULER_RETRY
from descheduler.execution.mirror import Mirror
from descheduler.execution.pace import Pace
from descheduler.execution.recheck import recheck, refreshed
from descheduler.placement.replacement import replaced_at_once
from descheduler.planning.planner import Decision, Plan, Seat
from descheduler.policy.model import Policy

_BINDING_PATIENCE = 2.0
_RETRIES = 2


@dataclass(eq=False)
class _Task:
    """What is left of one decision."""

    seat: Seat
    rules: Rules
    proposal: Proposal
    wave: int
    retries: int = _RETRIES
    evicted_lately: bool = False


class Waves:
    def __init__(
        self,
        policy: Policy,
        inputs: Callable[[], Inputs],
        mirror: Mirror,
        pace: Pace,
        dispatch: Dispatch,
        save_state: Callable[[], None],
    ) -> None:
        self._policy, self._inputs, self._mirror, self._pace = policy, inputs, mirror, pace
        self._dispatch, self._save_state = dispatch, save_state
        self._tasks: list[_Task] = []
        self._number = 1
        self.released: set[Reference] = set()
        """Gangs that lost at least one member."""

    def carry_out(self, plan: Plan) -> bool:
        """Returns whether planning again could find more. What is not evicted joins the plan's refusals."""
        dispatch, mirror = self._dispatch, self._mirror
        self._tasks = [_Task(each.seat, each.rules, each.proposal, each.steps[0].wave) for each in plan.decisions]
        evicted, misses, node_set, refused = len(dispatch.evictions), dispatch.misses, mirror.node_sets, self._refused()
        while self._tasks and dispatch.misses == misses and mirror.node_sets == node_set:
            wave = min(task.wave for task in self._tasks)
            for task in [task for task in self._tasks if task.wave == wave]:
                self._attempt(task, node_set)
            self._settle()
        progressed = len(dispatch.evictions) > evicted or self._refused() > refused
        return bool(self._tasks) or (progressed and any(each.rules.waits for each in plan.decisions))

    def abandon(self, reason: str) -> None:
        for task in self._tasks:
            task.seat.refuse(task.proposal, Verdict(Code.STOPPED, f"the run ended before its turn: {reason}"))

    def _refused(self) -> int:
        return len(self._inputs().progress.refused)

    def _settle(self) -> None:
        dispatch = self._dispatch
        doing = f"wave {self._number}: waiting for {len(dispatch.flights)} replacements"
        self._pace.wait(self._mirror, dispatch.follow, float("inf"), doing)
        if dispatch.evictions:
            self._number = dispatch.evictions[-1].wave + 1
        dispatch.halt_if_often_wrong()

    def _attempt(self, task: _Task, node_set: int) -> None:
        """Evict those of the task's pods that need not wait. The rest stay on the list for the next wave."""
        if task.proposal.kind is Kind.YIELD and task.proposal.beneficiaries and task.rules.waits:
            self._await_quiet_queue(task.proposal)
        task.wave += 1
        verdict = passed("its turn")
        while verdict and task.proposal.pods:
            self._await_turn(task.seat)
            if self._mirror.node_sets != node_set:
                return
            ruling = self._recheck(task)
            # Pods that move go one at a time, since where each lands bears on the next.
            yields = task.proposal.kind is Kind.YIELD
            due = [step for step in ruling.steps if step.wave == 1] if yields else ruling.steps[:1]
            verdict = ruling.verdict and self._send(task, due)
            if verdict and yields and task.proposal.pods:
                return
        # While this run's own evictions are under way, the cluster is not yet as the plan expects it.
        if not verdict and self._dispatch.flights and (task.retries or task.evicted_lately):
            task.retries -= not task.evicted_lately
        else:
            self._tasks.remove(task)
            if not verdict:
                task.seat.refuse(task.proposal, verdict)
        task.evicted_lately = False

    def _await_turn(self, seat: Seat) -> None:
        pace, mirror, dispatch = self._pace, self._mirror, self._dispatch
        pace.wait(mirror, lambda: mirror.current, float("inf"), "waiting for the watch to catch up")
        pace.check(margin=seat.profile.safeguards.wait_timeout if seat.rules.waits else 0)
        pace.show(f"wave {self._number}: {len(dispatch.evictions)} evicted")
        dispatch.follow()
        dispatch.halt_if_often_wrong()

    def _recheck(self, task: _Task) -> Ruling:
        proposal = refreshed(self._mirror, task.proposal)
        if isinstance(proposal, Verdict):
            return Ruling(proposal)
        task.proposal = proposal
        cluster, flights = self._mirror.cluster, self._dispatch.flights
        return recheck(cluster, self._policy, self._inputs(), proposal, task.rules, flights)

    def _send(self, task: _Task, steps: list[Step]) -> Verdict:
        dispatch, proposal = self._dispatch, task.proposal
        decision, whole = Decision(task.seat, proposal, steps, task.rules), self._whole_gangs(proposal)
        for step in steps:
            self._pace.check()
            verdict = dispatch.send(decision, step, self._number)
            if step.pod not in proposal.pods:
                continue  # it was only being sent to the back of the queue
            if not verdict:
                return verdict
            task.evicted_lately = True
            task.proposal = replace(
                task.proposal,
                pods=tuple(pod for pod in task.proposal.pods if pod is not step.pod),
                resumed=proposal.resumed or bool(whole),
            )
            self._note_releases(whole, task.proposal)
            if proposal.kind is not Kind.YIELD and task.rules.waits:
                self._await_binding(step)
        return passed("evicted")

    def _await_binding(self, step: Step) -> None:
        """It takes moments, and lets the next eviction be judged on where this pod really went."""
        flight = next((each for each in self._dispatch.flights if each.step is step), None)
        if flight and step.destination and replaced_at_once(step.pod):
            self._pace.wait(self._mirror, lambda: flight.was_tried, _BINDING_PATIENCE, f"wave {self._number}: binding")

    def _whole_gangs(self, proposal: Proposal) -> set[Reference]:
        """The gangs that a Yield takes whole."""
        found = (self._mirror.cluster.gang_of(pod) for pod in proposal.pods if proposal.kind is Kind.YIELD)
        taken = set(proposal.pods)
        return {gang.reference for gang in found if gang and (proposal.resumed or taken.issuperset(gang.bound))}

    def _note_releases(self, whole: set[Reference], rest: Proposal) -> None:
        """Stored at once, so that the next run finishes a release even if this one is killed."""
        state = self._mirror.cluster.snapshot.state
        gang_of = {pod.uid: str(declared.gang) for pod in rest.pods if (declared := gangs.membership(pod))}
        before = dict(state.members_left)
        self.released |= whole
        for gang in map(str, whole):
            left = {uid for uid in gang_of if gang_of[uid] == gang}
            if not left:
                state.releases.pop(gang, None)
                state.members_left.pop(gang, None)
            elif not left.issubset(before.get(gang, ())):  # spares a write for each member that goes
                state.releases[gang], state.members_left[gang] = time.time(), tuple(sorted(left))
        if state.members_left != before:
            self._save_state()

    def _await_quiet_queue(self, proposal: Proposal) -> None:
        """A waiting pod that was tried in the last few seconds is in back-off, and a newer pod would overtake it."""
        self._settle()
        tried = max(pod.unschedulable_since or 0.0 for pod in proposal.beneficiaries)

        def is_quiet() -> bool:
            return min(time.monotonic() - self._mirror.last_departure, time.time() - tried) > SCHEDULER_RETRY

        # A busy cluster is never quiet, so the wait is bounded.
        self._pace.wait(self._mirror, is_quiet, 2 * SCHEDULER_RETRY, "letting the scheduler's queue come to rest")
