"""A patch to mmengine's one-cycle scheduler."""

from mmengine.optim.scheduler.param_scheduler import OneCycleParamScheduler

_MIN_PHASE_LENGTH = 1e-9


def patch_one_cycle_scheduler() -> None:
    """Avoid a division by a phase length of 0, where ``pct_start`` amounts to one step."""
    original_get_value = OneCycleParamScheduler._get_value

    def get_value(scheduler: OneCycleParamScheduler) -> list[float]:
        start_step = 0.0
        for phase in scheduler._schedule_phases:
            if phase['end_step'] == start_step:
                phase['end_step'] += _MIN_PHASE_LENGTH
            start_step = phase['end_step']
        return original_get_value(scheduler)

    OneCycleParamScheduler._get_value = get_value
