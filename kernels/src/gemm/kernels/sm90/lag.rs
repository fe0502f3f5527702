//! Staggers the consumers that share a tile: the others take their last steps only when the first has started them all.

use warpmap_sim::{Builder, Condition, tiles::Job, tiles::Team};

pub struct Lag<'a, 'k> {
    pub k: &'k Builder,
    pub team: &'a Team<'k>,
    pub steps: i64,
}

impl<'k> Lag<'_, 'k> {
    pub fn leads(&self) -> Condition<'k> {
        self.k.condition(self.steps > 0) & self.team.warpgroup().equals(0)
    }

    /// `step` is told whether it is one of the last, for which a consumer may have the tensor cores to itself.
    pub fn for_each_step(&self, job: &Job<'k>, step: impl Fn(bool)) {
        self.follow(job, step);
        self.k.when(self.leads(), || self.team.sync());
    }

    /// As [`Lag::for_each_step`], in a warpgroup that does not lead.
    pub fn follow(&self, job: &Job<'k>, step: impl Fn(bool)) {
        if self.steps == 0 {
            return job.steps().for_each(|_| step(false));
        }
        let shared = (job.step_count() - self.steps).max(0);
        self.k.range("step", 0, shared).for_each(|_| step(false));
        self.k.when(!self.leads(), || self.team.sync());
        self.k.range("last_step", shared, job.step_count()).for_each(|_| step(true));
    }
}
