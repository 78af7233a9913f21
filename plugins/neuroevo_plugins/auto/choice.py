"""Which stages of a search are worth keeping."""

from __future__ import annotations

from neuroevo_plugins.auto.stage import Member, Stage, joint_score, log_rmse

# Stages may join the best if they score within RIVAL of it. The best few of them are tried.
RIVAL, DOUBTFUL_RIVAL, TRIED, MOST_STAGES = 0.3, 1.0, 8, 3
WORTH_JOINING = 0.005
# Together they may have as many weights as there are held-out values, or this many. A dynamic
# model gets fewer, as it often has to run in real time.
SERIES_WEIGHTS, TABLE_WEIGHTS = 900, 3000
# Picking each fold's best network flatters the score, but not by this much.
LUCK = 0.9


def chosen_stages(ranked: list[Stage]) -> list[Stage]:
    """The best stage, or several of different families if together they validate better."""
    champions = _champions(ranked)
    if champions.score < ranked[0].score - LUCK:
        return [champions]
    reach = DOUBTFUL_RIVAL if ranked[0].doubtful and ranked[0].nonlinear else RIVAL
    rivals = [stage for stage in ranked if stage.score < ranked[0].score + reach]
    chosen = [stage for stage in rivals if stage.nonlinear][:1]
    while 0 < len(chosen) < MOST_STAGES and (ally := _ally(chosen, rivals)):
        chosen.append(ally)
    better = chosen and (ranked[0].nonlinear or joint_score(chosen) < ranked[0].score)
    return chosen if better else ranked[:1]


def _champions(ranked: list[Stage]) -> Stage:
    """On data without noise, one network may find the very function while its siblings do not."""

    def rank(member: Member) -> tuple[bool, float]:
        return not member.bounded, log_rmse([member.errors])

    by_fold = zip(*(stage.members for stage in ranked), strict=True)
    return Stage([min(members, key=rank) for members in by_fold])


def _ally(chosen: list[Stage], rivals: list[Stage]) -> Stage | None:
    def weights(stage: Stage) -> int:
        return sum(len(each.free) for each in stage.usable)

    held_out = sum(member.errors.size for member in chosen[0].members)
    least = SERIES_WEIGHTS if chosen[0].usable[0].arena.data.dynamics else TABLE_WEIGHTS
    room = max(least, held_out) - sum(map(weights, chosen))
    families = {stage.family for stage in chosen}
    others = [stage for stage in rivals if stage.family not in families and weights(stage) <= room]
    best = min(others[:TRIED], key=lambda stage: joint_score([*chosen, stage]), default=None)
    # A lone network that drifts may be far off on another record, which validation cannot show.
    lone = len(chosen[0].members) == 1 and chosen[0].doubtful
    better = best and joint_score([*chosen, best]) < joint_score(chosen) - WORTH_JOINING
    return best if better or lone else None
