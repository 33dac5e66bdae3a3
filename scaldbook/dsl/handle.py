"""Submitted jobs, as users hold them."""

from scaldbook.display.plan import Plan
from scaldbook.runners import ray
from scaldbook.runners.skeleton import SkeletonStep


class JobHandle(ray.Job):
    """A submitted job. It works from any process or thread, and after a restart.

    >>> job = Rows([1, 2], "n").submit()  # doctest: +SKIP
    >>> job.id, job.label, job.submitted, job.address  # doctest: +SKIP
    """

    def plan(self) -> Plan[SkeletonStep]:
        """The steps that were submitted, with the rows that each has given so far.

        >>> print(attach(job.id).plan())  # doctest: +SKIP
        """
        return Plan(self.skeleton, self.progress)


def jobs() -> list[JobHandle]:
    """Your jobs on any cluster, oldest first, whichever process submitted them.

    >>> [job.id for job in jobs() if job.status == "running"]  # doctest: +SKIP
    ['20270102-050000-1f2e3d']
    """
    return [JobHandle(job.record) for job in ray.jobs()]


def attach(id: str) -> JobHandle:
    """The job with this id.

    >>> attach("20270102-050000-1f2e3d").wait()  # doctest: +SKIP
    """
    return JobHandle(ray.attach(id).record)
