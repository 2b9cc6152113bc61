//! The few things that matter most about a run, in plain words.
//!
//! Each rule gives a finding and a weight: roughly the share of the run that it concerns.

use hashbrown::HashMap;

use crate::model::{Decisions, Finding, HotMethod, Kind, MethodIndex, Place, Report, Site};

const MANY_RECEIVERS: &str = rjit_jit::notes::Ground::ManyReceivers.clause();

const MAX_FINDINGS: usize = 6;
/// With fewer samples, shares mean little.
const MIN_SAMPLES: u64 = 20;
const MIN_WEIGHT: f64 = 0.002;
/// Good news comes last.
const GOOD_NEWS: f64 = MIN_WEIGHT;
/// This many in one method are more than warming up explains.
const MANY_DEOPTIMIZATIONS: u32 = 100;

type Weighted = Option<(f64, Finding)>;

pub fn of(report: &Report, unsettled: Option<&HotMethod>) -> Vec<Finding> {
    let mut all = vec![report.pauses(), report.cache(), unsettled.and_then(|method| report.unsettled(method))];
    if report.samples.total() < MIN_SAMPLES {
        let detail = format!("It gave {}. Run for a second or more.", count(report.samples.total(), "sample"));
        all.push(Some((1.0, Finding::note("short", "The run was too short to profile".into(), detail))));
    } else {
        all.extend([report.hottest(), report.interpreted(), report.refused(), report.compiler()]);
        all.extend([report.allocation(), report.lock(), report.many_receivers(), report.removed()]);
    }
    let mut all: Vec<_> = all.into_iter().flatten().filter(|it| it.0 >= MIN_WEIGHT).collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().take(MAX_FINDINGS).map(|it| it.1).collect()
}

fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share < 0.0995), share * 100.0)
}

fn count(number: u64, noun: &str) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if number == 1 { "" } else { "s" })
}

impl Finding {
    fn note(topic: &'static str, title: String, detail: String) -> Self {
        Self { topic, is_problem: false, title, detail, method: None }
    }

    fn problem(topic: &'static str, title: String, detail: String) -> Self {
        Self { is_problem: true, ..Self::note(topic, title, detail) }
    }

    fn about(self, hot: &HotMethod) -> Self {
        Self { method: Some(hot.method), ..self }
    }
}

impl Report {
    fn share(&self, samples: u64) -> f64 {
        samples as f64 / self.samples.total().max(1) as f64
    }

    fn name(&self, method: MethodIndex) -> String {
        self.methods[method as usize].short()
    }

    fn at(&self, place: Place) -> String {
        place.words(&self.methods)
    }

    fn within(&self, hot: &HotMethod) -> String {
        format!("{} ({} of processor time)", self.name(hot.method), percent(self.share(hot.samples.total())))
    }

    fn hottest(&self) -> Weighted {
        let (first, top_ten) = (self.hot.first()?, self.hot.iter().take(10).map(|it| it.samples.total()).sum());
        let (share, name) = (self.share(first.samples.total()), self.name(first.method));
        let finding = if share >= 0.05 {
            let next = self.hot.get(1).map_or(String::new(), |next| format!(" Next is {}.", self.within(next)));
            let detail = format!("That is its own code and what was inlined into it.{next}");
            Finding::note("hottest", format!("{name} takes {} of processor time", percent(share)), detail)
        } else {
            let detail = format!(
                "The hottest is {}, and the top ten take {}.",
                self.within(first),
                percent(self.share(top_ten))
            );
            Finding::note("hottest", "No single method dominates".into(), detail)
        };
        Some((self.share(top_ten), finding.about(first)))
    }

    fn interpreted(&self) -> Weighted {
        let share = Some(self.share(self.samples.of(Kind::Interpreted))).filter(|&share| share >= 0.1)?;
        let totals = &self.totals;
        let why = match (totals.compilations + totals.cache_hits, totals.uses_cache) {
            (0, _) => "Nothing was compiled.",
            (_, true) if totals.cache_hits < totals.compilations => {
                "Code waits there until it is hot and compiled. The next run starts with what this one compiled."
            }
            _ => "That is code which runs too seldom to be compiled, or has not been yet.",
        };
        let title = format!("{} of processor time went to the interpreter", percent(share));
        Some((share, Finding::problem("interpreter", title, format!("{why} Loading classes counts here too."))))
    }

    fn refused(&self) -> Weighted {
        let (hot, why) = self.hot.iter().find_map(|hot| Some((hot, hot.failure.as_ref()?)))?;
        let detail = format!("{} stays in a slower tier, because {why}. Try splitting it.", self.within(hot));
        let finding = Finding::problem("refused", format!("{} could not be optimized", self.name(hot.method)), detail);
        Some((2.0 * self.share(hot.samples.total()), finding.about(hot)))
    }

    fn compiler(&self) -> Weighted {
        let share = Some(self.share(self.samples.of(Kind::Compiler))).filter(|&share| share >= 0.1)?;
        let advice =
            if self.totals.uses_cache { "The cache saves that work for later runs." } else { "The cache is off." };
        let detail =
            format!("It made {}, on threads of its own. {advice}", count(self.totals.compilations, "compilation"));
        Some((
            share / 2.0,
            Finding::note("compiler", format!("The JIT compiler used {} of processor time", percent(share)), detail),
        ))
    }

    fn cache(&self) -> Weighted {
        let (hits, compiled) = (self.totals.cache_hits, self.totals.compilations);
        (4 * hits > compiled).then_some(())?;
        let title =
            format!("{} of compiled methods came from the cache", percent(hits as f64 / (hits + compiled) as f64));
        let detail = format!(
            "Earlier runs supplied {}, and this one needed {}.",
            count(hits, "method"),
            count(compiled, "compilation")
        );
        Some((if hits > compiled { 0.05 } else { GOOD_NEWS }, Finding::note("cache", title, detail)))
    }

    fn pauses(&self) -> Weighted {
        let (totals, share) = (&self.totals, self.totals.pause_ms / self.wall_ms);
        (share >= 0.03 || totals.longest_pause_ms >= 100.0).then_some(())?;
        let advice = match totals.explicit_collections {
            asked if 2 * asked >= totals.collections => format!("The program asked for {asked} with System.gc()."),
            _ => "Keeping fewer objects alive, or a larger -Xms, would cut that.".into(),
        };
        let (all, longest) = (count(totals.collections, "collection"), totals.longest_pause_ms);
        let detail = format!("The longest pause of {all} took {longest:.1} ms. {advice}");
        let title = format!("Collections paused the program for {} of the run", percent(share));
        Some((share.max(0.03), Finding::problem("collections", title, detail)))
    }

    fn unsettled(&self, hot: &HotMethod) -> Weighted {
        (hot.deoptimizations >= MANY_DEOPTIMIZATIONS).then_some(())?;
        let mut causes = HashMap::<_, u32>::new();
        for event in self.timeline.deoptimizations.iter().filter(|event| event.method == hot.method) {
            *causes.entry((&event.reason, event.place.map(|place| self.at(place)))).or_default() += 1;
        }
        let ((reason, place), _) = causes.into_iter().max_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)))?;
        let place = place.map_or(String::new(), |place| format!(" at {place}"));
        let times = count(hot.deoptimizations.into(), "time");
        let detail =
            format!("Most often, {reason}{place}. It was compiled {}.", count(hot.compilations.into(), "time"));
        let title = format!("{} fell back to the interpreter {times}", self.name(hot.method));
        Some((self.share(hot.samples.total()).max(0.01), Finding::problem("deoptimization", title, detail).about(hot)))
    }

    fn explained(&self) -> impl Iterator<Item = (&HotMethod, &Decisions)> {
        self.hot.iter().filter_map(|hot| Some((hot, hot.code.as_ref()?.decisions.as_ref()?)))
    }

    /// Among the items of all hot methods, each with its frequency, the one on the busiest path.
    fn busiest<'a, T, I>(&'a self, items: impl Fn(&'a Decisions) -> I) -> Option<(f64, &'a HotMethod, T)>
    where
        I: Iterator<Item = (f32, T)>,
    {
        let weighted = self.explained().flat_map(|(hot, decisions)| {
            let sites = decisions.allocations.iter().chain(&decisions.locks).map(|site| site.frequency);
            let most = decisions.calls.iter().map(|call| call.frequency).chain(sites).fold(1.0, f32::max);
            let share = self.share(hot.samples.of(Kind::Optimized));
            items(decisions).map(move |(frequency, item)| (share * f64::from(frequency / most) / 2.0, hot, item))
        });
        weighted.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    fn why_kept(&self, hot: &HotMethod, site: &Site) -> String {
        let place = site.because.map_or(String::new(), |place| format!(" ({})", self.at(place)));
        format!("It is on a busy path of {}, and stays because {}{place}.", self.within(hot), site.reason)
    }

    fn allocation(&self) -> Weighted {
        let (weight, hot, site) = self.busiest(|it| it.allocations.iter().map(|it| (it.frequency * it.kept, it)))?;
        let title = format!("{} is still allocated at {}", site.class.as_ref()?, self.at(site.place));
        Some((weight, Finding::problem("allocation", title, self.why_kept(hot, site)).about(hot)))
    }

    fn lock(&self) -> Weighted {
        let (weight, hot, site) = self.busiest(|it| it.locks.iter().map(|it| (it.frequency * it.kept, it)))?;
        let title = format!("A lock is still taken at {}", self.at(site.place));
        Some((weight, Finding::problem("lock", title, self.why_kept(hot, site)).about(hot)))
    }

    fn many_receivers(&self) -> Weighted {
        let (weight, hot, call) =
            self.busiest(|it| it.calls.iter().filter(|it| it.reason == MANY_RECEIVERS).map(|it| (it.frequency, it)))?;
        let title = format!("The call of {} at {} is not inlined", self.name(call.callee), self.at(call.place));
        let detail = format!("It is on a busy path of {}, and {MANY_RECEIVERS}.", self.within(hot));
        Some((weight, Finding::problem("call", title, detail).about(hot)))
    }

    fn removed(&self) -> Weighted {
        let tally = |sites: fn(&Decisions) -> &Vec<Site>| {
            let all = || self.explained().flat_map(|it| sites(it.1));
            (all().filter(|site| site.kept == 0.0).count() as u64, all().count())
        };
        let ((objects, of_objects), (locks, of_locks)) = (tally(|it| &it.allocations), tally(|it| &it.locks));
        let title = format!("The compiler removed {} and {}", count(objects, "allocation"), count(locks, "lock"));
        let detail = format!("The hot methods had {of_objects} and {of_locks}. Those that were removed cost nothing.");
        (objects + locks > 0).then(|| (GOOD_NEWS, Finding::note("removed", title, detail)))
    }
}
