//! The doc comments of blocks and of their fields, which Rust does not keep in a compiled program.

use std::collections::BTreeMap;

use rust_hdl_core::prelude::{TypeDescriptor, TypeKind};

/// The doc comments that an [`Emitter`](crate::Emitter) copies into the Verilog.
#[derive(Default)]
pub struct Docs {
    /// By name, which several may share.
    structs: BTreeMap<String, Vec<Struct>>,
}

#[derive(Default)]
pub(crate) struct Struct {
    module: String,
    /// The text of its file, then its own.
    pub doc: String,
    fields: Vec<Field>,
}

struct Field {
    name: String,
    /// The text of its type.
    kind: String,
    doc: String,
}

impl Docs {
    /// Adds the structs of the Rust file that holds `module`, such as `my_crate::queue`. Those in macro calls
    /// count too. A documented struct or field must start its line, as rustfmt has it.
    pub fn read(&mut self, module: &str, source: &str) {
        let (mut file_doc, mut doc, mut open) = (String::new(), String::new(), None::<(&str, Struct)>);
        for line in source.lines().map(str::trim) {
            if let Some(text) = line.strip_prefix("//!") {
                add_line(&mut file_doc, text);
            } else if let Some(text) = line.strip_prefix("///") {
                add_line(&mut doc, text);
            } else if !line.starts_with("//") && !line.starts_with("#[") {
                let (line, doc) = (without_visibility(line), std::mem::take(&mut doc));
                if let Some(rest) = line.strip_prefix("struct ").filter(|_| !line.ends_with([';', '}'])) {
                    let doc = format!("{file_doc}\n{doc}").trim().into();
                    let name = words(rest).next().unwrap_or_default();
                    open = Some((name, Struct { module: module.into(), doc, fields: Vec::new() }));
                } else if let Some((name, whole)) = open.take_if(|_| line.starts_with('}')) {
                    self.structs.entry(name.into()).or_default().push(whole);
                } else if let (Some((_, whole)), Some((name, kind))) = (&mut open, line.split_once(": ")) {
                    whole.fields.push(Field { name: name.into(), kind: kind.into(), doc });
                }
            }
        }
    }

    /// Adds a bundle that a macro declares, with the name and the text of each field.
    pub fn add_bundle<'a>(&mut self, name: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let field = |(name, doc): (&str, &str)| Field {
            name: name.into(),
            kind: String::new(),
            doc: doc.trim().into(),
        };
        let bundle = Struct { fields: fields.into_iter().map(field).collect(), ..Struct::default() };
        self.structs.entry(name.into()).or_default().push(bundle);
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Struct> + use<'_> {
        self.structs.get(name).into_iter().flatten()
    }

    /// `path` is a block's Rust path, without generic arguments.
    pub(crate) fn block(&self, path: &str) -> Option<&Struct> {
        let (module, name) = path.rsplit_once("::")?;
        self.named(name).find(|block| block.module == module)
    }

    /// The fields on the way from a block to one of its signals or children: each one's path and text.
    pub(crate) fn along<'a>(&'a self, block: &'a Struct, path: &str) -> Vec<(String, &'a str)> {
        let (mut owners, mut so_far, mut found) = (vec![block], String::new(), Vec::new());
        for name in path.split('$').filter(|part| part.parse::<usize>().is_err()) {
            let Some(field) = owners.iter().flat_map(|owner| &owner.fields).find(|field| field.name == name)
            else {
                break;
            };
            so_far += &format!("${name}");
            found.push((so_far.clone(), field.doc.as_str()));
            owners = words(&field.kind).flat_map(|word| self.named(word)).collect();
        }
        found
    }

    /// The same from a bundle to one of its leaves. A bundle is known by its name and those of its fields.
    pub(crate) fn within(&self, mut bundle: &TypeDescriptor, suffix: &str) -> Vec<(String, &str)> {
        let (mut so_far, mut found) = (String::new(), Vec::new());
        for name in suffix.split('$').skip(1) {
            let TypeKind::Composite(fields) = &bundle.kind else { break };
            let Some(at) = fields.iter().position(|field| field.fieldname == name) else { break };
            let names = || fields.iter().map(|field| &field.fieldname);
            let known = self
                .named(&bundle.name)
                .find(|known| known.fields.iter().map(|field| &field.name).eq(names()));
            so_far += &format!("${name}");
            found.extend(known.map(|known| (so_far.clone(), known.fields[at].doc.as_str())));
            bundle = &fields[at].kind;
        }
        found
    }
}

fn add_line(doc: &mut String, text: &str) {
    *doc += text.strip_prefix(' ').unwrap_or(text);
    doc.push('\n');
}

fn without_visibility(line: &str) -> &str {
    let restricted = || line.strip_prefix("pub(")?.split_once(") ").map(|(_, rest)| rest);
    line.strip_prefix("pub ").or_else(restricted).unwrap_or(line)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
