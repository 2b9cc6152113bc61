//! Handlers that move values and compute with them.

use std::cmp::Ordering;

use rjit_classfile::{BinaryOp, JavaType, Kind};

use super::op::{A, B, Bits, DST, Handler, NARROW, WIDE, X, Y, handlers, second};
use super::slow;

/// A function of the operands; `None` is a division by zero.
trait Function<T> {
    type Result: Bits;

    fn apply(a: T, b: T) -> Option<Self::Result>;
}

handlers! {
    pub(super) fn copy(op, slots, thread, shift) {
        slots.set(op.half(DST), slots.get::<u64>(op.half(A)));
        next!(op.plus(NARROW))
    }

    pub(super) fn copy_two(op, slots, thread, shift) {
        slots.set(op.half(DST), slots.get::<u64>(op.half(A)));
        slots.set(op.half(B), slots.get::<u64>(op.half(B + 2)));
        next!(op.plus(NARROW))
    }

    pub(super) fn constant(op, slots, thread, shift) {
        slots.set(op.half(DST), second::<u64, true>(op, slots));
        next!(op.plus(NARROW))
    }

    pub(super) fn wide_constant(op, slots, thread, shift) {
        slots.set(op.half(DST), u64::from(op.word(X)) | u64::from(op.word(Y)) << 32);
        next!(op.plus(WIDE))
    }

    fn compute[T: Bits, F: Function<T>, const IMMEDIATE: bool](op, slots, thread, shift) {
        let Some(result) = F::apply(slots.get(op.half(A)), second::<T, IMMEDIATE>(op, slots)) else {
            hand_to!(slow::divide_by_zero)
        };
        slots.set(op.half(DST), result);
        next!(op.plus(NARROW))
    }
}

/// The handler that applies an expression to operands of one type. A unary one ignores `b`.
macro_rules! handler {
    ($is_constant:expr, |$a:ident: $type:ty, $b:tt| -> $result:ty $body:block) => {{
        struct Expression;

        impl Function<$type> for Expression {
            type Result = $result;

            #[inline(always)]
            fn apply($a: $type, $b: $type) -> Option<$result> {
                $body
            }
        }

        match $is_constant {
            true => compute::<$type, Expression, true> as Handler,
            false => compute::<$type, Expression, false>,
        }
    }};
    (|$a:ident: $type:ty| -> $result:ty $body:block) => {
        handler!(true, |$a: $type, _| -> $result { Some($body) })
    };
}

macro_rules! integer_handler {
    ($type:ty, $unsigned:ty, $operator:expr, $is_constant:expr) => {
        match $operator {
            BinaryOp::Add => handler!($is_constant, |a: $type, b| -> $type { Some(a.wrapping_add(b)) }),
            BinaryOp::Sub => handler!($is_constant, |a: $type, b| -> $type { Some(a.wrapping_sub(b)) }),
            BinaryOp::Mul => handler!($is_constant, |a: $type, b| -> $type { Some(a.wrapping_mul(b)) }),
            BinaryOp::Div => handler!($is_constant, |a: $type, b| -> $type { (b != 0).then(|| a.wrapping_div(b)) }),
            BinaryOp::Rem => handler!($is_constant, |a: $type, b| -> $type { (b != 0).then(|| a.wrapping_rem(b)) }),
            BinaryOp::Shl => handler!($is_constant, |a: $type, b| -> $type { Some(a.wrapping_shl(b as u32)) }),
            BinaryOp::Shr => handler!($is_constant, |a: $type, b| -> $type { Some(a.wrapping_shr(b as u32)) }),
            BinaryOp::Ushr => {
                handler!($is_constant, |a: $type, b| -> $type {
                    Some((a as $unsigned).wrapping_shr(b as u32) as $type)
                })
            }
            BinaryOp::And => handler!($is_constant, |a: $type, b| -> $type { Some(a & b) }),
            BinaryOp::Or => handler!($is_constant, |a: $type, b| -> $type { Some(a | b) }),
            BinaryOp::Xor => handler!($is_constant, |a: $type, b| -> $type { Some(a ^ b) }),
        }
    };
}

macro_rules! float_handler {
    ($type:ty, $operator:expr) => {
        match $operator {
            BinaryOp::Add => handler!(false, |a: $type, b| -> $type { Some(a + b) }),
            BinaryOp::Sub => handler!(false, |a: $type, b| -> $type { Some(a - b) }),
            BinaryOp::Mul => handler!(false, |a: $type, b| -> $type { Some(a * b) }),
            BinaryOp::Div => handler!(false, |a: $type, b| -> $type { Some(a / b) }),
            _ => handler!(false, |a: $type, b| -> $type { Some(a % b) }),
        }
    };
}

pub(super) fn binary_handler(kind: Kind, operator: BinaryOp, is_constant: bool) -> Handler {
    match kind {
        Kind::Int | Kind::Reference => integer_handler!(i32, u32, operator, is_constant),
        Kind::Long => integer_handler!(i64, u64, operator, is_constant),
        Kind::Float => float_handler!(f32, operator),
        Kind::Double => float_handler!(f64, operator),
    }
}

pub(super) fn negation(kind: Kind) -> Handler {
    match kind {
        Kind::Int | Kind::Reference => handler!(|a: i32| -> i32 { a.wrapping_neg() }),
        Kind::Long => handler!(|a: i64| -> i64 { a.wrapping_neg() }),
        Kind::Float => handler!(|a: f32| -> f32 { -a }),
        Kind::Double => handler!(|a: f64| -> f64 { -a }),
    }
}

/// Rust's casts saturate and turn NaN into 0, as Java's do.
pub(super) fn conversion(from: Kind, to: JavaType) -> Handler {
    match (from, to) {
        (Kind::Int, JavaType::Byte) => handler!(|a: i32| -> i32 { (a as i8).into() }),
        (Kind::Int, JavaType::Char) => handler!(|a: i32| -> i32 { (a as u16).into() }),
        (Kind::Int, JavaType::Short) => handler!(|a: i32| -> i32 { (a as i16).into() }),
        (Kind::Int, JavaType::Long) => handler!(|a: i32| -> i64 { a.into() }),
        (Kind::Int, JavaType::Float) => handler!(|a: i32| -> f32 { a as f32 }),
        (Kind::Int, _) => handler!(|a: i32| -> f64 { a.into() }),
        (Kind::Long, JavaType::Int) => copy,
        (Kind::Long, JavaType::Float) => handler!(|a: i64| -> f32 { a as f32 }),
        (Kind::Long, _) => handler!(|a: i64| -> f64 { a as f64 }),
        (Kind::Float, JavaType::Int) => handler!(|a: f32| -> i32 { a as i32 }),
        (Kind::Float, JavaType::Long) => handler!(|a: f32| -> i64 { a as i64 }),
        (Kind::Float, _) => handler!(|a: f32| -> f64 { a.into() }),
        (_, JavaType::Int) => handler!(|a: f64| -> i32 { a as i32 }),
        (_, JavaType::Long) => handler!(|a: f64| -> i64 { a as i64 }),
        (_, _) => handler!(|a: f64| -> f32 { a as f32 }),
    }
}

/// What `lcmp`, `fcmpl` and their kin push.
#[inline(always)]
fn three_way<T: PartialOrd>(a: T, b: T, unordered: Ordering) -> Option<i32> {
    Some(a.partial_cmp(&b).unwrap_or(unordered) as i32)
}

pub(super) fn comparison(kind: Kind, unordered: i8) -> Handler {
    match (kind, unordered < 0) {
        (Kind::Float, true) => handler!(false, |a: f32, b| -> i32 { three_way(a, b, Ordering::Less) }),
        (Kind::Float, false) => handler!(false, |a: f32, b| -> i32 { three_way(a, b, Ordering::Greater) }),
        (Kind::Double, true) => handler!(false, |a: f64, b| -> i32 { three_way(a, b, Ordering::Less) }),
        (Kind::Double, false) => handler!(false, |a: f64, b| -> i32 { three_way(a, b, Ordering::Greater) }),
        _ => handler!(false, |a: i64, b| -> i32 { three_way(a, b, Ordering::Equal) }),
    }
}
