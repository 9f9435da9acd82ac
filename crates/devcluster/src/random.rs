//! Unguessable values.

use std::io;

use ring::rand::{SystemRandom, generate};

use crate::error::{Doing, Error};

pub(crate) fn bytes() -> Result<[u8; 16], Error> {
    generate(&SystemRandom::new())
        .map(|random| random.expose())
        .map_err(|_| io::Error::other("the system's generator failed"))
        .doing("drawing random bytes")
}

/// A secret that needs no escaping in a URL, a header or a configuration file.
pub fn token() -> Result<String, Error> {
    Ok(format!("{:032x}", u128::from_le_bytes(bytes()?)))
}
