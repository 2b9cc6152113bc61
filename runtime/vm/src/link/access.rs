//! Access control: who may name, extend or use what.

use rjit_classfile::{access, descriptor};

use crate::class::loader::LoaderKind;
use crate::class::split_package;
use crate::{Class, JResult, Loader, Module, Thread, errors};

/// A class as the subject of access checks, which may still be in the making.
#[derive(Clone, Copy)]
pub(crate) struct Heir<'a> {
    pub name: &'a [u8],
    pub access: u16,
    pub loader: &'static Loader,
    pub module: &'static Module,
}

enum Denial {
    PackagePrivate,
    Unread,
    Unexported,
}

impl Heir<'_> {
    fn of(class: &Class) -> Self {
        Self { name: class.name(), access: class.access(), loader: class.loader(), module: class.module() }
    }

    pub fn shares_package_with(&self, class: &Class) -> bool {
        self.loader == class.loader() && split_package(self.name).0 == class.package()
    }

    fn denial(&self, target: &Class) -> Option<Denial> {
        let target = target.element();
        if self.loader.kind() == LoaderKind::Reflection || target.is_primitive() {
            None
        } else if !target.is(access::PUBLIC) {
            (!self.shares_package_with(target)).then_some(Denial::PackagePrivate)
        } else if !self.module.reads(target.module()) {
            Some(Denial::Unread)
        } else {
            (!target.module().exports(target.package(), self.module)).then_some(Denial::Unexported)
        }
    }

    fn module_message(&self, thread: &Thread, target: &Class, denial: &Denial) -> String {
        let (own, other) = (self.module.describe(thread), target.module().describe(thread));
        let reason = match denial {
            Denial::Unread => format!("{own} does not read {other}"),
            _ => format!("{other} does not export {} to {own}", descriptor::binary_name(target.package())),
        };
        let name = descriptor::binary_name(self.name);
        format!("class {name} (in {own}) cannot access class {} (in {other}) because {reason}", target.element())
    }

    pub fn check_supertypes(
        &self,
        thread: &mut Thread,
        superclass: Option<&'static Class>,
        interfaces: &[&'static Class],
    ) -> JResult<()> {
        let name = std::fmt::from_fn(|f| f.write_str(&descriptor::binary_name(self.name)));
        let supertypes =
            interfaces.iter().map(|&interface| (interface, true)).chain(superclass.map(|class| (class, false)));
        for (supertype, as_interface) in supertypes {
            let incompatible = if as_interface && !supertype.is_interface() {
                let place = supertype.describe_module(thread);
                Some(format!("class {name} can not implement {supertype}, because it is not an interface ({place})"))
            } else if !as_interface && supertype.is_interface() {
                Some(format!("class {name} has interface {supertype} as super class"))
            } else if supertype.is(access::FINAL) {
                Some(format!("class {name} cannot inherit from final class {supertype}"))
            } else if !self.is_permitted_by(supertype) {
                let verb = if self.access & access::INTERFACE != 0 { "extend" } else { "implement" };
                Some(match as_interface {
                    _ if crate::release::Trait::NamedSealingChecks.holds() => format!(
                        "Failed listed permitted subclass check: class {name} is not a permitted subclass of {supertype}"
                    ),
                    true => format!("class {name} cannot {verb} sealed interface {supertype}"),
                    false => format!("class {name} cannot inherit from sealed class {supertype}"),
                })
            } else {
                None
            };
            if let Some(message) = incompatible {
                return Err(thread.throw(&errors::INCOMPATIBLE_CLASS_CHANGE, message));
            }
            let role = if as_interface { "superinterface" } else { "superclass" };
            let message = match self.denial(supertype) {
                None => continue,
                Some(Denial::PackagePrivate) => {
                    let kind = if supertype.is(access::ABSTRACT) && !as_interface { "abstract " } else { "" };
                    format!(
                        "class {name} cannot access its {kind}{role} {supertype} ({})",
                        supertype.describe_module(thread)
                    )
                }
                Some(denial) => format!(
                    "{role} {}check failed: {}",
                    if as_interface { "" } else { "access " },
                    self.module_message(thread, supertype, &denial)
                ),
            };
            return Err(thread.throw(&errors::ILLEGAL_ACCESS, message));
        }
        Ok(())
    }

    fn is_permitted_by(&self, supertype: &'static Class) -> bool {
        let Some(permitted) = supertype.file().and_then(|file| file.permitted_subclasses()) else { return true };
        self.module == supertype.module()
            && (self.access & access::PUBLIC != 0 || self.shares_package_with(supertype))
            && permitted.iter().any(|index| supertype.pool().class_name(index) == Some(self.name))
    }
}

impl Class {
    pub fn can_access_class(&self, target: &Class) -> bool {
        Heir::of(self).denial(target).is_none()
    }

    /// Throws `IllegalAccessError` unless this class may name `target`.
    pub fn check_class_access(&self, thread: &mut Thread, target: &Class) -> JResult<()> {
        let message = match Heir::of(self).denial(target) {
            None => return Ok(()),
            Some(Denial::PackagePrivate) => {
                let target = target.element();
                format!("failed to access class {target} from class {self} ({})", target.describe_modules(self, thread))
            }
            Some(denial) => Heir::of(self).module_message(thread, target, &denial),
        };
        Err(thread.throw(&errors::ILLEGAL_ACCESS, message))
    }

    /// Whether this class may use a member with these flags that `holder` declares, through `named`.
    pub fn can_access_member(
        &'static self,
        thread: &mut Thread,
        named: &Class,
        holder: &'static Class,
        flags: u16,
    ) -> JResult<bool> {
        if flags & access::PUBLIC != 0 || self == holder || self.loader().kind() == LoaderKind::Reflection {
            return Ok(true);
        }
        if flags & access::PRIVATE != 0 {
            return self.is_nestmate_of(thread, holder);
        }
        let is_related = flags & access::STATIC != 0 || named.is_subtype_of(self) || self.is_subtype_of(named);
        Ok(self.is_in_package_of(holder) || flags & access::PROTECTED != 0 && self.is_subtype_of(holder) && is_related)
    }

    pub fn is_nestmate_of(&'static self, thread: &mut Thread, other: &'static Class) -> JResult<bool> {
        Ok(self == other || self.nest_host(thread)? == other.nest_host(thread)?)
    }

    /// The nest's host, once it has been worked out. A hidden class has it from the start.
    pub fn known_nest_host(&self) -> Option<&'static Class> {
        self.nest_host.get()
    }

    /// A class whose claim to a nest does not hold is its own host.
    pub fn nest_host(&'static self, thread: &mut Thread) -> JResult<&'static Class> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let claimed = match self.file().and_then(|file| file.nest_host()).map(|index| self.resolve_class(thread, index))
        {
            Some(Err(thrown))
                if thread.is_throwing(&errors::STACK_OVERFLOW) || thread.is_throwing(&errors::OUT_OF_MEMORY) =>
            {
                return Err(thrown);
            }
            claimed => claimed.and_then(Result::ok),
        };
        thread.exception = 0;
        let lists_self = |host: &'static Class| {
            host.file().is_some_and(|file| {
                file.nest_members().iter().any(|index| file.pool.class_name(index) == Some(self.name()))
            })
        };
        let host = claimed.filter(|&host| host.is_in_package_of(self) && lists_self(host)).unwrap_or(self);
        Ok(self.nest_host.set_once(host).err().unwrap_or(host))
    }

    /// Lets a security manager refuse this class the package of `target`.
    pub(super) fn check_package_access(&self, thread: &mut Thread, target: &Class) -> JResult<()> {
        crate::known_methods! {
            CHECK = "java/lang/ClassLoader" "checkPackageAccess" "(Ljava/lang/Class;Ljava/security/ProtectionDomain;)V";
        }
        let Some(loader) = self.loader().object(thread) else { return Ok(()) };
        let domain = self.mirror(thread).reference(&crate::class::define::MIRROR_PROTECTION_DOMAIN);
        let Some(domain) = domain.filter(|_| thread.has_security_manager()) else { return Ok(()) };
        let arguments = [loader, target.element().mirror(thread), domain].map(|object| thread.handle(object).into());
        CHECK.call(thread, &arguments).map(drop)
    }
}

impl Thread {
    pub fn has_security_manager(&self) -> bool {
        crate::known_classes!(SYSTEM = "java/lang/System";);
        static MANAGER: crate::metadata::Link<crate::Field> = crate::metadata::Link::empty();
        let look_up = || SYSTEM.if_loaded()?.field_named("security").inspect(|field| MANAGER.set(Some(field)));
        MANAGER.get().or_else(look_up).is_some_and(|field| field.class().mirror(self).load_field(field) != 0)
    }
}
