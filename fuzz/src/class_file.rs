//! A class file is refused, or else every analysis agrees on it and both tiers compile it to sound IR.

use std::cell::RefCell;

use rjit_classfile::flow::{Block, Blocks, Liveness, SlotKinds};
use rjit_classfile::*;
use rjit_jit::{Compiler, Error, Request, Tier};

use crate::classes::{Asking, Classes};
use crate::mock::Mock;

/// The analyses that the tiers rely on must agree with each other on a verified method.
fn check_flow(file: &ClassFile, method: &Member, code: Code) {
    let inlined = inline_subroutines(&code, &file.pool).unwrap();
    let code = inlined.as_ref().map_or(code, InlinedCode::code);
    let blocks = Blocks::new(&code, &file.pool).unwrap();
    let outline = Blocks::outline(&code).unwrap();
    assert!(outline.iter().copied().eq(blocks.iter().map(|&block| Block { entry_depth: None, ..block })));
    assert_eq!(outline.census, blocks.census);
    let (liveness, kinds) = (Liveness::new(&blocks), SlotKinds::new(&blocks, method, &file.pool));
    for (index, block) in blocks.iter().enumerate() {
        assert_eq!(kinds.at_entry(index).map(|frame| frame.stack.len() as u16), block.entry_depth);
        let Some(mut frame) = kinds.at_entry(index).cloned() else { continue };
        assert!(liveness.at_entry(index).iter().all(|local| frame.locals[usize::from(local)].is_some()));
        for at in blocks.instructions(index) {
            if let Instruction::Load(kind, local) = at.instruction {
                assert_eq!(frame.locals[usize::from(local)], Some(kind));
                assert!(liveness.before(at.bci).contains(local));
            }
            frame.step(&at.instruction, &file.pool);
        }
        let message = null_pointer_message(&file.pool, method, &code, block.last);
        assert!(message.is_none_or(|message| message.starts_with("Cannot ")));
    }
}

pub fn check(bytes: &[u8], classes: &Classes) -> Result<(), VerifyError> {
    let malformed = |error: FormatError| VerifyError::Malformed(error.to_string());
    let file = ClassFile::parse(bytes).map_err(malformed)?;
    check_format(&file).map_err(malformed)?;
    verify(&file, &mut Asking { classes, asker: &file })?;
    file.methods().for_each(|method| method.code(&file.pool).into_iter().for_each(|it| check_flow(&file, &method, it)));
    Ok(())
}

pub fn check_and_compile(bytes: &[u8], classes: &Classes) -> Result<(), VerifyError> {
    thread_local!(static COMPILER: RefCell<Compiler> = RefCell::new(Compiler::new().unwrap()));
    check(bytes, classes)?;
    let parse = || ClassFile::parse(bytes).unwrap();
    let (file, vm) = (parse(), Mock::of(vec![parse()]));
    // The runtime would refuse a circle of classes, and would take subroutines out first.
    if file.super_name().is_none_or(|name| name == file.name) || file.name == b"java/lang/Object" {
        return Ok(());
    }
    let codes = file.methods().filter_map(|method| Some((method, method.code(&file.pool)?)));
    let codes: Vec<_> = codes.collect();
    if codes.iter().any(|(_, code)| inline_subroutines(code, &file.pool).unwrap().is_some()) {
        return Ok(());
    }
    for (method, code) in codes {
        let (request, blocks) = (vm.request_for(file.name, &method), Blocks::new(&code, &file.pool).unwrap());
        let first_loop = blocks.iter().find(|block| block.is_backward_target && block.entry_depth == Some(0));
        let loop_request = first_loop.map(|block| Request { osr_bci: Some(block.start), ..request });
        for request in [request, Request { tier: Tier::Quick, ..request }].into_iter().chain(loop_request) {
            if let Err(error @ (Error::Internal(_) | Error::Malformed(_))) =
                COMPILER.with_borrow_mut(|compiler| compiler.compile(&vm, &request))
            {
                panic!("{}.{}: {error}", mutf8::to_str(file.name), mutf8::to_str(method.name));
            }
        }
    }
    Ok(())
}
