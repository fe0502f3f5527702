//! The API that runs plans: in the simulator, and on a GPU.

mod device;
