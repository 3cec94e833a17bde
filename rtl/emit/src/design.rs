//! From a block to its set of modules, one for each distinct text.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rust_hdl_core::prelude::{Block, Verilog};

use crate::comment::{Comments, comment};
use crate::docs::Docs;
use crate::elaborate::Netlist;
use crate::print::{Child, Text};
use crate::scope::Scope;
use crate::{Error, Refusable, names};

/// A top module and all below it.
#[derive(Clone, Debug, PartialEq)]
pub struct Design {
    pub top: String,
    pub modules: BTreeMap<String, Module>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// The whole file.
    pub verilog: String,
    /// The modules that it instantiates, vendor blocks included.
    pub children: BTreeSet<String>,
}

impl Design {
    /// The part of this design that module `top` needs, if there is such a module.
    pub fn below(&self, top: &str) -> Option<Design> {
        let module = self.modules.get(top)?;
        let mut modules = BTreeMap::from([(top.to_owned(), module.clone())]);
        modules.extend(
            module.children.iter().filter_map(|child| self.below(child)).flat_map(|part| part.modules),
        );
        Some(Design { top: top.into(), modules })
    }

    /// The names of its modules, each after those that it instantiates.
    pub fn children_first(&self) -> Vec<&str> {
        fn visit<'a>(design: &'a Design, name: &'a str, order: &mut Vec<&'a str>) {
            if let Some(module) = design.modules.get(name).filter(|_| !order.contains(&name)) {
                module.children.iter().for_each(|child| visit(design, child, order));
                order.push(name);
            }
        }
        let mut order = Vec::new();
        visit(self, &self.top, &mut order);
        order
    }
}

/// Runs `work` on a stack that holds a large block: rust-hdl keeps a byte for each bit of a signal.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(1 << 28).spawn_scoped(scope, work);
        thread
            .expect("the system starts a thread")
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Translates blocks to Verilog.
pub struct Emitter {
    prefix: String,
    constants: HashMap<String, u64>,
    docs: Docs,
}

impl Emitter {
    /// Every module's name starts with `prefix`. Any block may name the `constants`, given by Rust path.
    pub fn new(prefix: &str, constants: impl IntoIterator<Item = (String, u64)>) -> Self {
        let constants = constants.into_iter().map(|(name, value)| (name.replace("::", "$"), value)).collect();
        Self { prefix: prefix.into(), constants, docs: Docs::default() }
    }

    /// Copies these doc comments into the modules.
    pub fn with_docs(self, docs: Docs) -> Self {
        Self { docs, ..self }
    }

    /// Builds a block and translates it.
    pub fn emit<B: Block>(&self, build: impl FnOnce() -> B + Send) -> Result<Design, Error> {
        with_large_stack(|| {
            let mut modules = BTreeMap::new();
            let top = self.module(&Scope::of(&build()), "top", &mut modules)?.module;
            Ok(Design { top, modules })
        })
    }

    fn module(
        &self,
        scope: &Scope,
        path: &str,
        modules: &mut BTreeMap<String, Module>,
    ) -> Result<Child, Error> {
        if let Verilog::Blackbox(vendor) = &scope.body {
            return Ok(Child { module: vendor.name.clone(), identifiers: BTreeSet::new() });
        }
        let refuse = |reason| Error {
            path: path.into(),
            block: scope.type_name.clone().unwrap_or("no tag".into()),
            reason,
        };
        let type_name =
            scope.type_name.as_ref().ok_or_else(|| refuse("add a field `tag: Tag<Self>`".into()))?;
        let mut children = Vec::new();
        for child in &scope.children {
            let path = format!("{path}.{}", names::verilog(&child.name));
            children.push(if child.is_register() { None } else { Some(self.module(child, &path, modules)?) });
        }
        let source = type_name.split('<').next().unwrap_or(type_name);
        let block = self.docs.block(source);
        let doc = block.map_or(String::new(), |block| comment(&block.doc, ""));
        let Text { text, identifiers, .. } =
            self.text(scope, Comments::new(&self.docs, block), &children).map_err(refuse)?;

        let variant = scope.variant.as_ref().map_or(String::new(), |suffix| format!("_{suffix}"));
        let stem = format!("{}{}{variant}", self.prefix, names::snake_case(type_name));
        for number in 1.. {
            let name = if number == 1 { stem.clone() } else { format!("{stem}_v{number}") };
            let verilog = format!(
                "// Emitted from {source}. Edit the Rust source, not this file.\n{doc}module {name}{text}endmodule\n"
            );
            let children = children.iter().flatten().map(|child| child.module.clone()).collect();
            let module = Module { verilog, children };
            if *modules.entry(name.clone()).or_insert_with(|| module.clone()) == module {
                return Ok(Child { module: name, identifiers });
            }
        }
        unreachable!("some number is free")
    }

    fn text<'a>(
        &self,
        scope: &Scope,
        comments: Comments<'a>,
        children: &[Option<Child>],
    ) -> Refusable<Text<'a>> {
        let registers = scope.children.iter().filter(|child| child.is_register());
        for (owner, signal) in registers.chain([scope]).flat_map(|s| s.signals.iter().map(move |x| (s, x))) {
            if signal.leaves().iter().any(|leaf| leaf.width == 0) {
                let name = if owner.is_register() { &owner.name } else { &signal.path };
                return Err(format!("`{}` has no bits", name.replace('$', ".")));
            }
        }
        match &scope.body {
            Verilog::Combinatorial(body) => Text::with_ports(scope, comments, "wire")?
                .logic(&Netlist::elaborate(scope, body, &self.constants)?, children),
            Verilog::Custom(code) => Ok(Text::with_ports(scope, comments, "reg ")?.verbatim(code)),
            Verilog::Wrapper(wrapper) => {
                Ok(Text::with_ports(scope, comments, "wire")?.verbatim(&wrapper.code))
            }
            Verilog::Empty | Verilog::Blackbox(_) => Err("its `update` lacks `#[hdl_gen]`".into()),
        }
    }
}
