//! Statuses that Eno has written.

use rondo_api::{Composition, reasons};

use crate::diagnosis::diagnose;

/// Whether Eno left the status ready, and it still is. Such a status is not rewritten merely to add Rondo's fields.
pub fn left_ready_by_eno(composition: &Composition) -> bool {
    let status = &composition.status;
    let is_written_by_eno = status.conditions.is_empty();
    is_written_by_eno && status.simplified.status == reasons::READY && diagnose(composition).word == reasons::READY
}
