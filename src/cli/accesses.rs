//! The `--access` option.

use clap::Args;
use warpmap::access::{Access, Major, Op};

use super::{Failure, expr::pointed};

#[derive(Args)]
pub struct Accesses {
    /// How the tile is read or written; repeat it for each way
    ///
    /// OP is ld or st with .b8 to .b128, cp.async with .b32 to .b128, or ld.global with .b8 to .b128, and MAP is the
    /// thread map that it follows. ldmatrix and stmatrix (.x1, .x2 or .x4, perhaps .trans) need no map, and nor do tma,
    /// wgmma.k and wgmma.mn.
    #[arg(long = "access", value_name = "OP[=MAP]")]
    texts: Vec<String>,
}

impl Accesses {
    pub fn read(&self) -> Result<Vec<Access>, Failure> {
        self.texts.iter().map(|text| parse(text)).collect()
    }
}

fn parse(text: &str) -> Result<Access, Failure> {
    let (name, map) = text.split_once('=').map_or((text, None), |(name, map)| (name, Some(map)));
    let hopper = [Access::tma(), Access::wgmma(Major::K), Access::wgmma(Major::Mn)];
    if let Some(access) = hopper.into_iter().find(|access| access.to_string().eq_ignore_ascii_case(name.trim())) {
        return map
            .map_or(Ok(access), |_| Err(Failure::refused(format!("{name} takes no map: it moves the whole tile"))));
    }
    let op: Op = name.parse().map_err(|error| Failure::refused(format!("{error}; or tma, wgmma.k or wgmma.mn")))?;
    match map {
        Some(map) => Ok(Access::mapped(op, &map.parse().map_err(|error| pointed(map, &error))?)),
        None => Access::matrices(op).map_err(|error| {
            Failure::refused(format!("{error}, as in --access '{op}=make_tiled_copy((16,8):(8,1),(1,8):(0,1))'"))
        }),
    }
}
