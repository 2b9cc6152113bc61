//! Routines that the interpreter's natives and compiled code both call, so that the tiers agree bit for bit.

/// `Math.pow`. Unlike C, Java does not make one to any power one.
pub extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    match exponent {
        2.0 => base * base,
        _ if exponent.is_nan() || exponent.is_infinite() && base.abs() == 1.0 => f64::NAN,
        _ => base.powf(exponent),
    }
}

/// Past this, the C library may reduce an angle too roughly to stay within the one ulp that Java allows.
const LARGE_ANGLE: f64 = 1e8;

macro_rules! of_angles {
    ($($name:ident)*) => {$(
        pub extern "C" fn $name(angle: f64) -> f64 {
            if angle.abs() < LARGE_ANGLE { angle.$name() } else { libm::$name(angle) }
        }
    )*};
}

of_angles!(sin cos tan);

/// A clock's seconds and nanoseconds.
pub fn read_clock(clock: libc::clockid_t) -> (i64, i64) {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    (time.tv_sec, time.tv_nsec)
}

pub extern "C" fn nano_time() -> i64 {
    let (seconds, nanos) = read_clock(libc::CLOCK_MONOTONIC);
    seconds * 1_000_000_000 + nanos
}

pub extern "C" fn current_time_millis() -> i64 {
    let (seconds, nanos) = read_clock(libc::CLOCK_REALTIME);
    seconds * 1000 + nanos / 1_000_000
}

/// The first index at which two runs of one length differ.
#[inline]
pub fn mismatch(first: &[u8], second: &[u8]) -> Option<usize> {
    fn equal_bytes<const N: usize>(first: &[u8], second: &[u8]) -> usize {
        N * first.as_chunks::<N>().0.iter().zip(second.as_chunks::<N>().0).take_while(|(a, b)| a == b).count()
    }
    let equal = equal_bytes::<32>(first, second);
    let equal = equal + equal_bytes::<8>(&first[equal..], &second[equal..]);
    if first.len() - equal < 8 && first.last_chunk::<8>().is_some_and(|last| Some(last) == second.last_chunk()) {
        return None;
    }
    (equal..first.len()).find(|&index| first[index] != second[index])
}
