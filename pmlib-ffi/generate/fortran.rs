//! The header again, as a Fortran module. The C function `pm_x` becomes `c_pm_x`.
//!
//! A pointer argument is an array if it is text or its name is a plural, and otherwise one value.

use cbindgen::Bindings;
use cbindgen::ir::{
    ConstExpr, Enum, Function, FunctionArgument, IntKind, ItemContainer, Literal, PrimitiveType,
    Struct, Type,
};

use crate::disabled::{Stub, stub};

type Text = Result<String, String>;

/// pm_lib's programs know `pm_counter_e` as this derived type.
const COUNTER: &str = "pm_counter";

const MADE: &str = "! Made from pmlib-ffi/src by `make generate`. Do not edit.\n";

const STUBS_HELPERS: &str = "
   character(kind=c_char), target, save, private :: no_text = c_null_char
   private :: nan

contains

   real(c_double) function nan()
      integer(c_long_long), volatile :: bits
      bits = -1
      nan = transfer(bits, nan)
   end function nan
";

pub fn module(bindings: &Bindings) -> Text {
    let mut text = format!(
        "! The raw C interface of pmlib. Programs use the module pm_lib instead.\n{MADE}{}\n   interface\n",
        declarations(bindings)?
    );
    for function in &bindings.functions {
        text += &interface(function, bindings)?;
    }
    Ok(text + "   end interface\nend module pm_lib_c\n")
}

/// The same with calls that do nothing, and need no library.
pub fn disabled_module(bindings: &Bindings) -> Text {
    let mut text = format!(
        "! pmlib's Fortran modules with calls that do nothing. They need no library. MIT OR Apache-2.0.\n{MADE}{}{STUBS_HELPERS}",
        declarations(bindings)?
    );
    for function in &bindings.functions {
        text += &stub_procedure(function, bindings)?;
    }
    Ok(text + "end module pm_lib_c\n")
}

fn declarations(bindings: &Bindings) -> Text {
    let mut text =
        String::from("module pm_lib_c\n   use, intrinsic :: iso_c_binding\n   implicit none\n\n");
    for constant in &bindings.constants {
        let (name, value) = (&constant.export_name, literal(&constant.value)?);
        text += &format!("   integer(c_int), parameter :: {name} = {value}\n");
    }
    for item in &bindings.items {
        match item {
            ItemContainer::Enum(counters) => text += &counter_type(counters)?,
            ItemContainer::Struct(record) => text += &derived_type(record, bindings)?,
            _ => {}
        }
    }
    Ok(text)
}

fn literal(value: &Literal) -> Text {
    match value {
        Literal::Expr(number) => Ok(number.clone()),
        Literal::PostfixUnaryOp { op: "-", value } => Ok(format!("-{}", literal(value)?)),
        other => Err(format!("{other:?} is not a plain number")),
    }
}

fn counter_type(counters: &Enum) -> Text {
    let (count, variants) = match counters.variants.split_last() {
        Some(split) if counters.export_name == "pm_counter_e" => split,
        _ => return Err(format!("{} must be plain constants", counters.export_name)),
    };
    let mut text = format!(
        "\n   type, bind(c) :: {COUNTER}\n      integer(c_int) :: id\n   end type {COUNTER}\n"
    );
    for (id, variant) in variants.iter().enumerate() {
        let name = &variant.export_name;
        text += &format!("   type({COUNTER}), parameter :: {name} = {COUNTER}({id})\n");
    }
    let (name, count) = (&count.export_name, variants.len());
    Ok(text + &format!("   integer(c_int), parameter :: {name} = {count}\n"))
}

fn derived_type(record: &Struct, bindings: &Bindings) -> Text {
    let name = &record.export_name;
    let mut text = format!("\n   type, bind(c) :: {name}\n");
    for field in &record.fields {
        let (element, shape) = match &field.ty {
            Type::Array(element, length @ (ConstExpr::Value(_) | ConstExpr::Path(_))) => {
                (&**element, format!("({})", length.as_str()))
            }
            scalar => (scalar, String::new()),
        };
        text += &format!("      {} :: {}{shape}\n", type_of(element, bindings)?, field.name);
    }
    Ok(text + &format!("   end type {name}\n"))
}

fn interface(function: &Function, bindings: &Bindings) -> Text {
    let binding =
        format!(" &\n            bind(c, name=\"{}\")\n         import", function.path.name());
    procedure(function, bindings, &binding, &[])
}

fn stub_procedure(function: &Function, bindings: &Bindings) -> Text {
    let (name, mut body) = (function.path.name(), Vec::new());
    let Stub { result, fortran, .. } = stub(name);
    // Compilers warn of an argument that is never named.
    for argument in &function.args {
        let element = if declaration(argument, bindings)?.ends_with("(*)") { "(1:0)" } else { "" };
        body.push(format!("associate (unused => {}{element}); end associate", name_of(argument)));
    }
    body.extend((!fortran.is_empty()).then(|| fortran.to_owned()));
    body.extend(
        returns(function).then(|| format!("c_{name} = {}", result.unwrap_or("c_loc(no_text)"))),
    );
    procedure(function, bindings, "", &body)
}

fn returns(function: &Function) -> bool {
    function.ret != Type::Primitive(PrimitiveType::Void)
}

fn procedure(function: &Function, bindings: &Bindings, binding: &str, body: &[String]) -> Text {
    let (name, kind) =
        (function.path.name(), if returns(function) { "function" } else { "subroutine" });
    let names: Vec<_> = function.args.iter().map(name_of).collect();
    let mut text = format!("      {kind} c_{name}({}){binding}\n", names.join(", "));
    for argument in &function.args {
        text += &format!("         {}\n", declaration(argument, bindings)?);
    }
    if returns(function) {
        text += &format!("         {} :: c_{name}\n", type_of(&function.ret, bindings)?);
    }
    text.extend(body.iter().map(|line| format!("         {line}\n")));
    Ok(text + &format!("      end {kind} c_{name}\n"))
}

fn name_of(argument: &FunctionArgument) -> &str {
    argument.name.as_deref().unwrap_or_default()
}

fn declaration(argument: &FunctionArgument, bindings: &Bindings) -> Text {
    let name = name_of(argument);
    match &argument.ty {
        Type::Ptr { ty, is_const, .. } if **ty != Type::Primitive(PrimitiveType::Void) => {
            let target =
                if is_counter(ty) { format!("type({COUNTER})") } else { type_of(ty, bindings)? };
            let intent = if *is_const { "in" } else { "inout" };
            let is_array = name.ends_with('s') || **ty == Type::Primitive(PrimitiveType::Char);
            let shape = if is_array { "(*)" } else { "" };
            Ok(format!("{target}, intent({intent}) :: {name}{shape}"))
        }
        by_value => Ok(format!("{}, value :: {name}", type_of(by_value, bindings)?)),
    }
}

fn is_counter(ty: &Type) -> bool {
    matches!(ty, Type::Path(path) if path.export_name() == "pm_counter_e")
}

fn type_of(ty: &Type, bindings: &Bindings) -> Text {
    let simple = match ty {
        Type::Ptr { .. } => "type(c_ptr)",
        Type::FuncPtr { .. } => "type(c_funptr)",
        Type::Primitive(PrimitiveType::Char) => "character(kind=c_char)",
        Type::Primitive(PrimitiveType::Double) => "real(c_double)",
        Type::Primitive(PrimitiveType::Integer { kind, .. }) => match kind {
            IntKind::Int => "integer(c_int)",
            IntKind::LongLong => "integer(c_long_long)",
            IntKind::Size | IntKind::SizeT => "integer(c_size_t)",
            _ => return Err(format!("use c_int, c_longlong or usize in place of {kind:?}")),
        },
        _ if is_counter(ty) => "integer(c_int)",
        Type::Path(path) => {
            let name = path.export_name();
            let aliased = bindings.items.iter().find_map(|item| match item {
                ItemContainer::Typedef(alias) if alias.export_name == name => Some(&alias.aliased),
                _ => None,
            });
            return aliased.map_or(Ok(format!("type({name})")), |ty| type_of(ty, bindings));
        }
        other => return Err(format!("{other:?} has no Fortran form")),
    };
    Ok(simple.to_owned())
}
