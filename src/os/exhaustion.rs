//! Recognising that file descriptors or processes have run out.

use std::{error::Error, io, iter::successors};

/// Whether `error` means that no file descriptor or process was available.
pub fn is_resource_exhaustion(error: &io::Error) -> bool {
    cfg_select! {
        unix => {
            use rustix::io::Errno;
            matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::AGAIN))
        }
        // ERROR_TOO_MANY_OPEN_FILES, ERROR_NO_SYSTEM_RESOURCES, WSAEMFILE and WSAENOBUFS.
        _ => matches!(error.raw_os_error(), Some(4 | 1450 | 10024 | 10055)),
    }
}

/// As `is_resource_exhaustion`, for an error and its sources. SQLite, the resolver and the loader
/// of root certificates discard `errno`, so without one the number of open descriptors decides.
pub fn is_caused_by_exhaustion(error: &(dyn Error + 'static)) -> bool {
    let sources = successors(Some(error), |error| (*error).source());
    let mut io_errors = sources.filter_map(|error| error.downcast_ref::<io::Error>());
    let os_error = io_errors.find(|error| error.raw_os_error().is_some());
    os_error.map_or_else(is_near_descriptor_limit, is_resource_exhaustion)
}

/// Whether this process has nearly as many open file descriptors as it may.
pub fn is_near_descriptor_limit() -> bool {
    cfg_select! {
        unix => {
            use rustix::process::{Resource, getrlimit};
            // Other threads may have closed some descriptors since the failure.
            const MARGIN: u64 = 8;
            let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
            match std::fs::read_dir("/dev/fd") {
                Ok(descriptors) => descriptors.count() as u64 + MARGIN > limit,
                Err(error) => is_resource_exhaustion(&error),
            }
        }
        _ => false,
    }
}
