//! A decoded model, with the rules and functions that its nodes resolve to.

use std::collections::{BTreeSet, HashMap, HashSet};

use tenrun_graph::{Metadata, Result, Signature, Summary, invalid};
use tenrun_io::ModelFile;
use tenrun_opset::{Imports, Table};
use tenrun_tensor::Shape;

use crate::file::proto::{
    FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetId, TensorProto,
};
use crate::file::tensor::Store;
use crate::file::types::dtype_of;
use crate::rules::Lower;

/// The last operator set of the standard domain whose meaning the rules know.
const LAST_OPSET: u32 = 29;

pub struct Model<'a> {
    pub proto: &'a ModelProto,
    pub graph: &'a GraphProto,
    pub store: Store<'a>,
    pub imports: Imports,
    rules: &'a Table<Lower>,
    /// By domain, name and overload.
    functions: HashMap<[&'a str; 3], Function<'a>>,
}

pub struct Function<'a> {
    pub proto: &'a FunctionProto,
    pub imports: Imports,
}

/// What gives a node its meaning.
pub enum Meaning<'a> {
    Rule(&'a Lower),
    Function(&'a Function<'a>),
}

/// The `inherited` imports, with `own` in the place of those that it names.
fn imports(own: &[OperatorSetId], inherited: &Imports) -> Imports {
    let version = |id: &OperatorSetId| id.version.clamp(0, u32::MAX.into()) as u32;
    let own: Imports = own.iter().map(|id| (&id.domain, version(id))).collect();
    own.iter().chain(inherited.iter().filter(|(domain, _)| own.version(domain).is_none())).collect()
}

fn key<'a>(domain: &'a str, name: &'a str, overload: &'a str) -> [&'a str; 3] {
    [if domain == "ai.onnx" { "" } else { domain }, name, overload]
}

impl<'a> Model<'a> {
    pub fn new(
        file: &'a ModelFile,
        proto: &'a ModelProto,
        rules: &'a Table<Lower>,
    ) -> Result<Self> {
        let graph = proto.graph.as_ref().ok_or_else(|| invalid!("the model has no graph"))?;
        // Before IR version 3 there were no operator sets.
        let standard = (proto.ir_version < 3).then_some(("", 1));
        // ONNX Runtime's own tools often leave their domain out, which has only one version.
        let implied = Imports::from_iter(standard.into_iter().chain([("com.microsoft", 1)]));
        let outer = imports(&proto.opset_import, &implied);
        let functions = proto.functions.iter().map(|it| {
            let function = Function { proto: it, imports: imports(&it.opset_import, &outer) };
            (key(&it.domain, &it.name, &it.overload), function)
        });
        let (functions, store) = (functions.collect(), Store::new(file.blob(), Some(file)));
        Ok(Self { proto, graph, store, imports: outer, rules, functions })
    }

    /// A user's rule comes first, then the model's own function, then a built-in rule. The error
    /// is the operator's name for a list of unsupported ones.
    pub fn meaning<'n>(
        &'n self,
        node: &'n NodeProto,
        imports: &Imports,
    ) -> Result<Meaning<'n>, String> {
        let key @ [domain, name, _] = key(&node.domain, &node.op_type, &node.overload);
        let version = imports.version(domain);
        let is_future = domain.is_empty() && version > Some(LAST_OPSET);
        match (self.rules.resolve(name, domain, imports), self.functions.get(&key)) {
            (Ok(rule @ Lower::Custom(_)), _) => Ok(Meaning::Rule(rule)),
            (_, Some(function)) => Ok(Meaning::Function(function)),
            (Ok(rule), _) if !is_future => Ok(Meaning::Rule(rule)),
            _ => {
                let version = match version {
                    _ if domain == "com.microsoft.nchwc" => "for one kind of CPU; save the model \
                        again with ONNX Runtime's optimization level ORT_ENABLE_EXTENDED"
                        .into(),
                    Some(version) if is_future => {
                        format!("{version}; {LAST_OPSET} is the last known")
                    }
                    Some(version) => version.to_string(),
                    None => "not imported".into(),
                };
                let domain = if domain.is_empty() { "ai.onnx" } else { domain };
                let (name, domain) = (name.escape_debug(), domain.escape_debug());
                Err(format!("{name} (domain {domain}, version {version})"))
            }
        }
    }

    /// Everything but the signatures. It covers subgraphs, and each function that is called, once.
    pub fn survey(&self) -> Summary {
        let mut summary = Summary::default();
        let (mut unsupported, mut called) = (BTreeSet::new(), HashSet::new());
        summary.weight_bytes = weight_bytes(&self.graph.initializer);
        let mut pending = vec![(&self.graph.node, &self.imports)];
        while let Some((nodes, imports)) = pending.pop() {
            for node in nodes {
                *summary.operators.entry(node.op_type.clone()).or_default() += 1;
                pending.extend(node.subgraphs().map(|graph| (&graph.node, imports)));
                let attributes = node.attribute.iter().filter_map(|it| it.t.as_deref());
                let tensors = attributes.chain(node.subgraphs().flat_map(|it| &it.initializer));
                summary.weight_bytes = summary.weight_bytes.saturating_add(weight_bytes(tensors));
                match self.meaning(node, imports) {
                    Ok(Meaning::Function(it)) if called.insert(std::ptr::from_ref(it)) => {
                        pending.push((&it.proto.node, &it.imports));
                    }
                    Ok(_) => {}
                    Err(name) => _ = unsupported.insert(name),
                }
            }
        }
        summary.unsupported = unsupported.into_iter().collect();
        let opset = self.imports.version("").map(|version| format!(", opset {version}"));
        let ir_version = self.proto.ir_version;
        summary.format = format!("ONNX (IR version {ir_version}{})", opset.unwrap_or_default());
        summary.metadata = self.metadata();
        summary
    }

    /// The signature as it is declared, without the inputs that are initializers.
    pub fn declared_signature(&self) -> Result<Signature> {
        let stored: HashSet<_> = self.graph.initializer_names().collect();
        let inputs = self.graph.input.iter().filter(|input| !stored.contains(input.name.as_str()));
        let inputs = inputs.map(|input| input.port()).collect::<Result<_>>()?;
        let outputs = self.graph.output.iter().filter_map(|output| output.port().ok()).collect();
        Ok(Signature::new(Signature::DEFAULT_KEY, inputs, outputs))
    }

    fn metadata(&self) -> Metadata {
        let (model, mut metadata) = (self.proto, Metadata::default());
        let version =
            if model.model_version == 0 { String::new() } else { model.model_version.to_string() };
        let fields = [
            ("producer", &model.producer_name[..]),
            ("producer_version", &model.producer_version),
            ("domain", &model.domain),
            ("version", version.as_bytes()),
            ("description", &model.doc_string),
            ("graph", &self.graph.name),
            ("graph_description", &self.graph.doc_string),
        ];
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let given = fields.into_iter().filter(|it| !it.1.is_empty());
        metadata.properties.extend(given.map(|(key, value)| (key.into(), text(value))));
        metadata
            .custom
            .extend(model.metadata_props.iter().map(|it| (it.key.clone(), text(&it.value))));
        metadata.properties.extend(metadata.custom.clone());
        metadata
    }
}

fn weight_bytes<'a>(tensors: impl IntoIterator<Item = &'a TensorProto>) -> u64 {
    let size = |proto: &TensorProto| {
        let shape: Shape = proto.dims.iter().map(|&size| size as usize).collect();
        let bits = dtype_of(proto.data_type).ok()?.bits() as u64;
        Some((shape.element_count().ok()? as u64).checked_mul(bits)?.div_ceil(8))
    };
    tensors.into_iter().filter_map(size).fold(0, u64::saturating_add)
}
