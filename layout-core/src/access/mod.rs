//! How hardware instructions meet a layout: banks, sectors, and what Hopper can address.
