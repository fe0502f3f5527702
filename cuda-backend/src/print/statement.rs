//! The table of operations, and control flow.

use warpmap_sim::internal::{Binding, Expr, Id, Op, Stmt};

use super::{Body, Printer};

impl Printer<'_> {
    /// The text of a body. Until that is added, the bodies round it can still take declarations.
    pub(super) fn statements(&mut self, counter: Option<Id<Binding>>, statements: &[Stmt]) -> String {
        self.bodies.push(Body { bindings: counter.into_iter().collect(), ..Body::default() });
        counter.into_iter().for_each(|counter| self.divide_early(counter));
        statements.iter().for_each(|statement| self.statement(&statement.op));
        self.bodies.pop().unwrap_or_default().text
    }

    fn block(&mut self, opening: String, body: &str) {
        self.line(opening + " {");
        self.body().text += body;
    }

    pub(super) fn bind(&mut self, binding: Id<Binding>, value: &str) {
        self.body().bindings.push(binding);
        if self.usage.includes(Expr::Bound(binding)) {
            self.line(format!("const int {} = {value};", &self.names.bindings[binding]));
        }
    }

    fn statement(&mut self, op: &Op) {
        match *op {
            Op::Loop { counter, start, end, step, unroll, ref body } => {
                let (start, end, step) = (self.index(start), self.term(end), self.index(step));
                let body = self.statements(Some(counter), body);
                if unroll > 0 {
                    self.line(format!("#pragma unroll {unroll}"));
                }
                let counter = &self.names.bindings[counter];
                self.block(format!("for (int {counter} = {start}; {counter} < {end}; {counter} += {step})"), &body);
                self.line("}");
            }
            Op::If { condition, ref then, ref otherwise } => {
                let condition = self.index(condition);
                let [then, otherwise] = [then, otherwise].map(|body| self.statements(None, body));
                self.block(format!("if ({condition})"), &then);
                if !otherwise.is_empty() {
                    self.block("} else".into(), &otherwise);
                }
                self.line("}");
            }
            Op::Assign { variable, value } => {
                let value = self.index(value);
                self.line(format!("{} = {value};", &self.names.variables[variable]));
            }
            Op::Snapshot { binding, variable } => self.bind(binding, &self.names.variables[variable]),
            Op::LoadIndex { binding, tensor, offset, mask } => self.load_index(binding, tensor, offset, mask),
            Op::Visit { .. } => {}

            Op::Declare(array) => self.declare(array),
            Op::Compute { function, to, ref operands } => self.compute(function, to, operands),
            Op::Shuffle { to, from, lane } => self.shuffle(to, from, lane),

            Op::Load { to, from, mask } => self.load(to, from, mask),
            Op::Store { to, from, mask } => self.store(to, from, mask),
            Op::StoreAsync { to, block, from, barrier } => self.store_async(to, block, from, barrier),
            Op::Prefetch { tensor, offset, mask } => self.prefetch(tensor, offset, mask),
            Op::AtomicAdd { tensor, offset, from, mask } => self.atomic_add(tensor, offset, from, mask),
            Op::CopyAsync { to, tensor, offset, bytes, mask } => self.copy_async(to, tensor, offset, bytes, mask),
            Op::LoadMatrix { to, from, transposed } => self.load_matrix(to, from, transposed),
            Op::StoreMatrix { to, from, transposed } => self.store_matrix(to, from, transposed),
            Op::Mma { accumulator, a, b } => self.mma(accumulator, a, b),
            Op::Wgmma(ref wgmma) => self.wgmma(wgmma),

            Op::TensorLoad { to, map, ref coordinates, barrier, multicast } => {
                self.tensor_load(to, map, coordinates, barrier, multicast);
            }
            Op::TensorStore { map, ref coordinates, from } => self.tensor_store(map, coordinates, from),
            Op::TensorPrefetch { map, ref coordinates } => self.tensor_prefetch(map, coordinates),
            Op::PrefetchMap(map) => self.prefetch_map(map),
            Op::Commit(queue) => self.commit(queue),
            Op::WaitGroup { queue, pending } => self.wait_group(queue, pending),

            Op::SyncWarp => self.line("__syncwarp();"),
            Op::Barrier { id, threads, waits } => self.barrier(id, threads, waits),
            Op::ClusterArrive { relaxed: true } => self.bare("barrier.cluster.arrive.relaxed"),
            Op::ClusterArrive { relaxed: false } => self.bare("barrier.cluster.arrive.release"),
            Op::ClusterWait => self.bare("barrier.cluster.wait.acquire"),
            Op::InitBarrier { barrier, arrivals } => self.init_barrier(barrier, arrivals),
            Op::Arrive { barrier, bytes, block, reach } => self.arrive(barrier, bytes, block, reach),
            Op::Wait { barrier, parity, reach } => self.wait(barrier, parity, reach),
            Op::LastArriver { counter, count, releases, ref body } => {
                let is_last = self.is_last(counter, count, releases);
                let body = self.statements(None, body);
                self.block(format!("if ({is_last})"), &body);
                self.line("}");
            }
            Op::ArriveAtCounter { counter, releases } => self.arrive_at_counter(counter, releases),
            Op::WaitForCounter { counter, count } => self.wait_for_counter(counter, count),
            Op::ResetCounter(counter) => self.reset_counter(counter),
            Op::Fence(fence) => self.fence(fence),
            Op::SetRegisters { count, increase } => {
                self.bare(&format!("setmaxnreg.{}.sync.aligned.u32 {count}", if increase { "inc" } else { "dec" }));
            }
            Op::AwaitPreviousGrid => self.bare("griddepcontrol.wait"),
            Op::ReleaseNextGrid => self.bare("griddepcontrol.launch_dependents"),
        }
    }
}
