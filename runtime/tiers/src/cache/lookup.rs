//! Finding saved code that holds in this process, and knowing when to look again.

use rjit_cache::pack::{Pack, Usage};
use rjit_jit::{Compiled, Tier};
use rjit_vm::code::PackedFrames;
use rjit_vm::{Thread, counters};
use smallvec::SmallVec;

use super::record::{Body, Record};
use super::replay::{Obstacle, replay};
use super::{Cache, Neighbours, OPTIMIZED, full_rank, log};
use crate::Tiering;
use crate::install::{Refusal, Unit};
use crate::ledger::{Ceiling, Current, Target};

/// A version is given up after this many tries that failed for no reason that can be watched.
const MAX_BLIND_TRIES: u8 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    Installed,
    /// Some version may hold later.
    Waiting,
    Nothing,
}

/// A saved version that this run has not installed.
pub struct Version {
    position: u32,
    /// What stopped the last try, if its end can be watched for.
    obstacle: Option<Obstacle>,
    blind_tries: u8,
    /// Lookups to let pass before the next try.
    pause: u8,
}

pub type Versions = SmallVec<Version, 1>;

enum Failure {
    Damaged,
    Blocked(Obstacle),
    Refused(Refusal),
}

/// A security manager is asked about each class that a class resolves, which cached code would skip. And the
/// cache knows methods only as their classes were defined.
fn is_barred(thread: &Thread, target: Target) -> bool {
    target.method.is_altered() || !target.method.class().loader().is_boot() && thread.has_security_manager()
}

impl Cache {
    /// Installs the best version that holds and is better than what `target` has. It passes no safepoint.
    pub fn install_best(&self, tiering: &Tiering, thread: &mut Thread, target: Target) -> Lookup {
        if !self.pack.has_versions() {
            return Lookup::Nothing;
        }
        let positions = self.pack.find(self.code_key(thread, target));
        if positions.is_empty() || is_barred(thread, target) {
            return Lookup::Nothing;
        }
        let floor = {
            let ledger = tiering.ledger.lock();
            let outworn = ledger.known_history(target).map_or(0, |history| history.outworn_rank);
            if ledger.known_history(target).is_some_and(|history| history.ceiling == Ceiling::Interpreter) {
                return Lookup::Nothing;
            }
            let current = ledger.current(target).map_or(0, |current| full_rank(current.tier, current.rank));
            current.max(if outworn == 0 { 0 } else { full_rank(Tier::Optimizing, outworn) })
        };
        // Taking them keeps other threads from doing the same work.
        let taken = self.versions.lock().get_mut(&target).map(std::mem::take);
        let untried = |position: usize| Version { position: position as u32, obstacle: None, blind_tries: 0, pause: 0 };
        let was_listed = taken.is_some();
        let mut versions = taken.unwrap_or_else(|| positions.map(untried).collect());

        let (mut is_installed, mut is_waiting) = (false, false);
        versions.retain_mut(|version| {
            if is_installed || self.pack.rows()[version.position as usize].rank <= floor {
                return true;
            }
            let lookup = self.try_version(tiering, thread, target, version);
            is_installed = lookup == Lookup::Installed;
            is_waiting |= lookup == Lookup::Waiting;
            lookup == Lookup::Waiting
        });
        // Most targets get their best version at once, and need no list.
        let needs_list = if was_listed { !versions.is_empty() } else { is_waiting || !is_installed };
        if needs_list {
            self.versions.lock().insert(target, versions);
        }
        match (is_installed, is_waiting) {
            (true, _) => Lookup::Installed,
            (_, true) => Lookup::Waiting,
            _ => Lookup::Nothing,
        }
    }

    /// Installs code that another program compiled, if some holds.
    pub fn borrow(&self, tiering: &Tiering, thread: &mut Thread, neighbours: &Neighbours, target: Target) {
        let key = self.code_key(thread, target);
        let mut versions = neighbours.0.iter().flat_map(|pack| pack.find(key).map(move |position| (pack, position)));
        let is_allowed = !is_barred(thread, target);
        let mut installs =
            |(pack, position)| self.load(tiering, thread, target, pack, position, Current::BORROWED).is_ok();
        if is_allowed && versions.any(&mut installs) {
            log(format_args!("borrowed {target} from another program"));
        }
    }

    fn load(
        &self,
        tiering: &Tiering,
        thread: &mut Thread,
        target: Target,
        pack: &Pack,
        position: usize,
        rank: u32,
    ) -> Result<(), Failure> {
        let bytes = pack.read(position).ok_or(Failure::Damaged)?;
        let (record, rest) = postcard::take_from_bytes::<Record>(&bytes).map_err(|_| Failure::Damaged)?;
        thread.scope(|thread| {
            let (bindings, assumptions) =
                replay(thread, &self.names, &record, target.method).map_err(Failure::Blocked)?;
            // A record takes it for granted that an entry resolves to the loaded class of its name.
            let has_failed_entry = bindings.methods.iter().any(|method| method.class().has_outlived_failure());
            if has_failed_entry || bindings.has_altered_methods() {
                return Err(Failure::Refused(Refusal::Outdone));
            }
            let Body { tier, relocations, methods, classes, objects, code, frames } =
                postcard::from_bytes(rest).map_err(|_| Failure::Damaged)?;
            let compiled =
                Compiled { code: code.to_vec(), relocations, methods, classes, objects, ..Compiled::default() };
            let unit = Unit { tier, rank, compiled, frames: PackedFrames::from_bytes(frames), bindings, assumptions };
            tiering.install(thread, target, unit).map_err(Failure::Refused)?;
            counters::CACHE_INSTALLS.add(1);
            tiering.reporter.loaded(target, tier);
            Ok(())
        })
    }

    fn is_worth_trying(&self, thread: &Thread, version: &mut Version) -> bool {
        match version.obstacle {
            Some(Obstacle::NotLoaded(name)) => !self.names.lock().classes(thread, name).is_empty(),
            Some(Obstacle::NotInitialized(class)) => class.is_initialized(),
            Some(Obstacle::NotLinked(method, bci)) => method.resolved_call_site(bci).is_some(),
            _ => {
                version.pause = version.pause.saturating_sub(1);
                version.pause == 0
            }
        }
    }

    fn try_version(&self, tiering: &Tiering, thread: &mut Thread, target: Target, version: &mut Version) -> Lookup {
        if !self.is_worth_trying(thread, version) {
            return Lookup::Waiting;
        }
        let position = version.position as usize;
        let rank = self.pack.rows()[position].rank & !OPTIMIZED;
        match self.load(tiering, thread, target, &self.pack, position, rank) {
            Ok(()) => {
                self.pack.mark(position, Usage::Used);
                let calls = target.method.profile().map_or(0, |profile| profile.invocations());
                log(format_args!("hit {target}, after {calls} calls"));
                return Lookup::Installed;
            }
            Err(Failure::Blocked(obstacle)) => return self.postpone(thread, target, version, obstacle),
            Err(Failure::Damaged) => log(format_args!("dropped {target}: the entry is damaged")),
            Err(Failure::Refused(Refusal::AssumptionBroke)) => {
                log(format_args!("miss {target}: a class that is loaded now breaks an assumption"));
            }
            Err(Failure::Refused(_)) => {}
        }
        Lookup::Nothing
    }

    fn postpone(&self, thread: &Thread, target: Target, version: &mut Version, obstacle: Obstacle) -> Lookup {
        log(format_args!("miss {target}: {obstacle}"));
        if let Obstacle::OtherAnswer(_, Some(field)) = obstacle {
            self.note_varying(thread, field);
            return Lookup::Nothing;
        }
        version.obstacle = obstacle.can_be_watched().then_some(obstacle);
        if version.obstacle.is_none() {
            version.blind_tries += 1;
            version.pause = version.blind_tries * version.blind_tries / 2;
        }
        if version.blind_tries < MAX_BLIND_TRIES { Lookup::Waiting } else { Lookup::Nothing }
    }
}
