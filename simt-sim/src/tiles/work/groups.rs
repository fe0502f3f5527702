//! Rows that are cut into groups at offsets which only the device knows. Each group's tiles start at its first row.

use super::{Job, Work, raster};
use crate::{Index, Tensor};

impl<'k> Work<'k> {
    /// The groups' jobs are numbered end to end, and the clusters take them in turn. The rows after the last group come last.
    pub(super) fn for_each_in_groups(
        &self,
        offsets: Tensor<'k>,
        body: impl FnOnce(Job<'k>),
        ungrouped: impl FnOnce(Job<'k>),
    ) {
        let k = self.plan.k;
        let groups = offsets.extents()[1];
        let walk = offsets.groups();
        // This cluster's next job, counted from the group's first.
        let next = k.variable("next", 1 << 31, self.own);
        k.range("group", 0, groups + 1).for_each(|_| {
            let group = walk.next();
            let rows = (group.end - group.start).max(0).div_ceil(self.plan.tile[0] * self.plan.cluster[0]);
            let count = rows * self.grid[1];
            k.range("job", next.get().min(self.clusters), count).step(self.clusters).for_each(|number| {
                let at = raster::locate_evenly(number, [rows, self.grid[1]], self.plan.raster.band());
                let job = self.job_in_group(group.index, [group.start, group.end], at);
                k.branch(group.index.less(groups), || body(job), || ungrouped(job));
                next.set(number + self.clusters);
            });
            next.set(next.get() - count);
        });
    }

    fn job_in_group(&self, group: Index<'k>, [start, end]: [Index<'k>; 2], at: [Index<'k>; 2]) -> Job<'k> {
        let k = self.plan.k;
        let mut job = self.job_at(group, at, k.index(0));
        job.origin[0] = start + job.origin[0];
        let [row, _] = job.origin;
        let is_inside = row.less(end) & job.tile[1].less(self.tiles[1]);
        k.visit(is_inside.select(job.tile[1], -1), row, (row + self.plan.tile[0]).min(end));
        Job { end_row: Some(end), is_first: k.condition(false), ..job }
    }
}
