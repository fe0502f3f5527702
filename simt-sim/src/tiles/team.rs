//! The warps that play one role.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    ops::Range,
    rc::Rc,
};

use warpmap_layout::ThreadMap;

use super::{
    Fragments,
    duty::Duty,
    members::{Members, WARP, WARPS_PER_GROUP},
};
use crate::{Builder, Condition, Index, Mbarriers};

/// The named barriers of a block. Teams take theirs from the top, which leaves the low numbers to the user.
const NAMED_BARRIERS: i64 = 16;
/// More registers than this gain a thread nothing.
const MOST_REGISTERS: i64 = 240;

/// The warps that one team of [`Builder::teams`] gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Role {
    warps: i64,
    working: i64,
    registers: Option<i64>,
}

impl Role {
    /// This many warps.
    pub const fn warps(warps: i64) -> Self {
        Self { warps, working: warps, registers: None }
    }

    /// This many warpgroups of four warps, as `wgmma` needs.
    pub const fn warpgroups(count: i64) -> Self {
        Self::warps(count.saturating_mul(WARPS_PER_GROUP))
    }

    /// One warp, which is all that TMA needs. It has a warpgroup to itself, so that it can give up its registers.
    pub const fn loader() -> Self {
        Self { working: 1, ..Self::warpgroups(1) }
    }

    /// Leaves its threads this many registers each. The teams that state no number share the rest.
    pub const fn registers(self, count: i64) -> Self {
        Self { registers: Some(count), ..self }
    }

    /// The registers of each thread of each role, in a kernel that leaves room for this many blocks on an SM.
    pub fn budgets<const N: usize>(roles: [Self; N], blocks_per_sm: i64) -> [i64; N] {
        let warps: i64 = roles.iter().map(|role| role.warps).sum();
        let at_launch = (65536 / (warps * WARP * blocks_per_sm).max(1) / 8 * 8).min(256);
        let stated: i64 = roles.iter().map(|role| role.warps * role.registers.unwrap_or(0)).sum();
        let others: i64 = roles.iter().filter(|role| role.registers.is_none()).map(|role| role.warps).sum();
        let share = (at_launch * warps - stated) / others.max(1) / 8 * 8;
        roles.map(|role| role.registers.unwrap_or(share.min(MOST_REGISTERS.max(at_launch))))
    }
}

/// What the teams of a block share.
#[derive(Debug)]
struct Block<'k> {
    /// Those to initialise before any team runs, with their arrivals. `None` once one has.
    mbarriers: RefCell<Option<Vec<(Mbarriers<'k>, i64)>>>,
    /// The warps of the teams that touch other blocks' mbarriers or shared memory.
    reaching: RefCell<BTreeSet<i64>>,
    free_barriers: Cell<i64>,
}

impl Block<'_> {
    /// Whether some teams need the other blocks, and the rest can start without them.
    fn splits_cluster_barrier(&self, k: &Builder) -> bool {
        (1..k.threads() / WARP).contains(&(self.reaching.borrow().len() as i64))
    }

    /// The first of `count` named barriers.
    fn barriers(&self, k: &Builder, count: i64) -> i64 {
        let first = self.free_barriers.get() - count;
        k.require(first > 0, || format!("a block has only {NAMED_BARRIERS} named barriers for its teams and batons"));
        self.free_barriers.set(first.max(0));
        first.max(0)
    }
}

/// The warps that play one role. It knows their barrier and their registers, and what they owe before they exit.
#[derive(Clone, Debug)]
pub struct Team<'k> {
    pub(super) members: Members<'k>,
    /// The warps that run its code. For a team of [`Team::each_warpgroup`] they are those of all its copies.
    pub(super) running: Members<'k>,
    /// In the block, spare ones included.
    span: Range<i64>,
    registers: Option<i64>,
    block: Rc<Block<'k>>,
    duties: Rc<RefCell<Vec<Duty<'k>>>>,
}

impl Builder {
    /// Deals the block's warps to teams, in order. Call it once, and after [`Builder::blocks_per_sm`].
    #[track_caller]
    pub fn teams<const N: usize>(&self, roles: [Role; N]) -> [Team<'_>; N] {
        let _site = self.call_site();
        let all = self.threads() / WARP;
        let dealt = roles.iter().fold(0, |sum, role| role.warps.saturating_add(sum));
        let sound = |role: &Role| role.warps > 0 && role.registers.is_none_or(|count| (24..=256).contains(&count));
        let valid = self.require(dealt == all, || format!("the teams have {dealt} warps, but the block has {all}"))
            && self.require(roles.iter().all(sound), || "a team has a warp or more, and 24 to 256 registers".into());
        let roles = if valid { roles } else { [Role::warps(1); N] };
        // In a small block, every thread starts with all that it can use.
        let [at_launch] = Role::budgets([Role::warps(all)], self.resident_blocks());
        let moves_registers = at_launch < MOST_REGISTERS && roles.iter().any(|role| role.registers.is_some());
        let mut budgets = Role::budgets(roles, self.resident_blocks()).into_iter();
        let block = Rc::new(Block {
            mbarriers: Some(vec![]).into(),
            reaching: RefCell::default(),
            free_barriers: NAMED_BARRIERS.into(),
        });
        let mut end = 0;
        roles.map(|role| {
            let span = end..end + role.warps;
            end = span.end;
            let members = members(self, &block, span.start, role.working);
            let registers = budgets.next().filter(|_| moves_registers);
            Team { members, running: members, span, registers, block: block.clone(), duties: Rc::default() }
        })
    }
}

fn members<'k>(k: &'k Builder, block: &Block<'k>, first: i64, warps: i64) -> Members<'k> {
    let barrier = if warps == 1 || warps * WARP == k.threads() { 0 } else { block.barriers(k, 1) };
    // The bounds hold wherever the team runs. Stating them lets addresses fold.
    let warp = (k.warp().max(first) - first).min(warps - 1);
    Members { k, warp, warps, barrier: k.index(barrier) }
}

impl<'k> Team<'k> {
    pub(super) fn builder(&self) -> &'k Builder {
        self.members.k
    }

    /// The number of its threads.
    pub fn threads(&self) -> i64 {
        self.members.warps * WARP
    }

    /// This thread's number in it.
    pub fn thread(&self) -> Index<'k> {
        self.members.warp * WARP + self.builder().lane()
    }

    /// The number of this thread's warpgroup in it.
    pub fn warpgroup(&self) -> Index<'k> {
        self.running.warp / WARPS_PER_GROUP
    }

    /// Waits for all its threads, and sees what they wrote.
    #[track_caller]
    pub fn sync(&self) {
        let _site = self.builder().call_site();
        self.members.sync();
    }

    /// Lays a map for this many threads over it. The contiguous axis of a pitch-linear map lies along the columns.
    #[track_caller]
    pub fn fragments(&self, map: &ThreadMap) -> Fragments<'k> {
        let _site = self.builder().call_site();
        Fragments::new(self.members, map)
    }

    /// The same warps, with each warpgroup as a team of its own. They run the same code on tiles of their own.
    #[track_caller]
    pub fn each_warpgroup(&self) -> Self {
        let k = self.builder();
        let _site = k.call_site();
        let barrier = self.warpgroup() + self.named_barriers(self.warpgroups());
        let members = Members { k, warp: self.running.warp % WARPS_PER_GROUP, warps: WARPS_PER_GROUP, barrier };
        Self { members, ..self.clone() }
    }

    pub(super) fn own_warpgroup(&self) -> Members<'k> {
        let members = if self.members.warps == WARPS_PER_GROUP { self.members } else { self.each_warpgroup().members };
        // A remainder folds through a swizzle, where a clamped difference does not.
        Members { warp: members.k.warp() % WARPS_PER_GROUP, ..members }
    }

    /// The three spare warps of a [loader](Role::loader), as a team. They work inside [`Team::run_with_spare`].
    #[track_caller]
    pub fn spare(&self) -> Self {
        let k = self.builder();
        let _site = k.call_site();
        let first = self.span.start + self.running.warps;
        k.require(first < self.span.end, || "only a loader has spare warps".into());
        let members = members(k, &self.block, first, (self.span.end - first).max(1));
        Self { members, running: members, duties: Rc::default(), ..self.clone() }
    }

    /// Builds what its warps do first of all, while the mbarriers are set up. Call it before any team runs.
    #[track_caller]
    pub fn prologue(&self, body: impl FnOnce()) {
        let k = self.builder();
        let site = k.call_site();
        k.require(self.block.mbarriers.borrow().is_some(), || "a prologue must come before any team runs".into());
        k.when(self.has_warps(self.running.warps), || site.leave(body));
    }

    /// Whether this warp is among its first `count`.
    fn has_warps(&self, count: i64) -> Condition<'k> {
        let warp = self.builder().warp();
        !warp.less(self.span.start) & warp.less(self.span.start + count)
    }

    /// Builds what its warps do. Each team runs once, after all rings have been declared.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce()) {
        self.run_with_spare(body, self, || {});
    }

    /// As [`Team::run`], with work for its [`spare`](Team::spare) warps.
    #[track_caller]
    pub fn run_with_spare(&self, body: impl FnOnce(), spare: &Self, spare_body: impl FnOnce()) {
        let k = self.builder();
        let site = k.call_site();
        self.initialise_mbarriers();
        let is_split = self.block.splits_cluster_barrier(k);
        let reaches = self.block.reaching.borrow().contains(&self.span.start);
        let working_end = self.span.start + self.running.warps;
        let work = || {
            site.leave(body);
            self.fulfil_duties();
        };
        let help = || {
            site.leave(spare_body);
            spare.fulfil_duties();
        };
        k.when(self.has_warps(self.span.end - self.span.start), || {
            self.registers.into_iter().for_each(|count| k.set_registers(count));
            k.when(k.condition(is_split && reaches), || k.wait_for_cluster());
            if working_end == self.span.end {
                work()
            } else {
                k.branch(k.warp().less(working_end), work, help)
            }
            k.when(k.condition(is_split && !reaches), || k.wait_for_cluster());
        });
    }

    fn fulfil_duties(&self) {
        self.duties.take().into_iter().for_each(|duty| duty.fulfil(self.builder()));
    }

    fn initialise_mbarriers(&self) {
        let k = self.builder();
        let Some(all) = self.block.mbarriers.take().filter(|all| !all.is_empty()) else { return };
        let reaches_cluster = !self.block.reaching.borrow().is_empty();
        // The first warp is busy fetching the tensor maps.
        k.when(k.thread().equals(WARP % k.threads()), || {
            all.into_iter().for_each(|(mbarriers, arrivals)| mbarriers.init(arrivals));
            if reaches_cluster {
                k.fence_mbarrier_init();
            }
        });
        if reaches_cluster {
            k.arrive_at_cluster_relaxed();
        }
        if reaches_cluster && !self.block.splits_cluster_barrier(k) { k.wait_for_cluster() } else { k.sync_block() }
    }

    /// Has it wait until the mbarriers of its whole cluster are ready, before it runs.
    pub(super) fn reach_cluster(&self) {
        self.block.reaching.borrow_mut().extend(self.span.clone());
    }

    /// Declares mbarriers that are ready when any team runs.
    pub(super) fn mbarriers(&self, name: &str, count: i64, arrivals: i64) -> Mbarriers<'k> {
        let k = self.builder();
        let mbarriers = k.mbarriers(name, count);
        let listed = self.block.mbarriers.borrow_mut().as_mut().map(|all| all.push((mbarriers, arrivals)));
        k.require(listed.is_some(), || format!("`{name}` must be declared before any team runs"));
        mbarriers
    }

    /// The first of `count`.
    pub(super) fn named_barriers(&self, count: i64) -> i64 {
        self.block.barriers(self.builder(), count)
    }

    pub(super) fn warpgroups(&self) -> i64 {
        let whole = self.span.start % WARPS_PER_GROUP == 0 && self.running.warps % WARPS_PER_GROUP == 0;
        self.builder().require(whole, || "this needs a team of whole warpgroups; use `Role::warpgroups`".into());
        (self.running.warps / WARPS_PER_GROUP).max(1)
    }

    pub(super) fn owe(&self, duty: Duty<'k>) {
        self.duties.borrow_mut().push(duty);
    }
}
