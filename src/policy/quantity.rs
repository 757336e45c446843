//! Kubernetes' quantity library for CEL, as a ValidatingAdmissionPolicy has it.

use std::any::Any;
use std::cmp::Ordering;
use std::sync::LazyLock;

use cel::common::functions::Function;
use cel::common::types::{CelBool, CelDouble, CelInt, CelString, DYN_TYPE, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use crate::model::Quantity;

static QUANTITY_TYPE: LazyLock<Type> =
    LazyLock::new(|| Type::new_opaque_type("kubernetes.Quantity"));

#[derive(Clone, Debug)]
struct QuantityValue(Quantity);

impl StaticVal for QuantityValue {}

impl Val for QuantityValue {
    fn get_type(&self) -> &Type {
        &QUANTITY_TYPE
    }

    fn cel_type() -> &'static Type {
        &QUANTITY_TYPE
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other
            .downcast_ref::<Self>()
            .is_some_and(|other| self.0 == other.0)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    let functions: [(&str, Function); 2] = [
        ("quantity", |args| {
            Ok(CowVal::owned(QuantityValue(read(&args[0])?)))
        }),
        ("isQuantity", |args| Ok(boolean(read(&args[0]).is_ok()))),
    ];
    let properties: [(&str, Function); 4] = [
        ("sign", |args| {
            Ok(integer(read(&args[0])?.cmp(&Quantity::default()) as i64))
        }),
        ("isInteger", |args| {
            Ok(boolean(read(&args[0])?.as_integer().is_some()))
        }),
        ("asInteger", |args| {
            read(&args[0])?
                .as_integer()
                .map(integer)
                .ok_or_else(|| failure("it is not a whole number"))
        }),
        ("asApproximateFloat", |args| {
            Ok(CowVal::owned(CelDouble::from(read(&args[0])?.as_float())))
        }),
    ];
    let operations: [(&str, Function); 5] = [
        ("add", |args| {
            Ok(CowVal::owned(QuantityValue(
                read(&args[0])? + read(&args[1])?,
            )))
        }),
        ("sub", |args| {
            Ok(CowVal::owned(QuantityValue(
                read(&args[0])? + -read(&args[1])?,
            )))
        }),
        ("compareTo", |args| Ok(integer(compare(&args)? as i64))),
        ("isLessThan", |args| Ok(boolean(compare(&args)?.is_lt()))),
        ("isGreaterThan", |args| Ok(boolean(compare(&args)?.is_gt()))),
    ];
    for (name, function) in functions {
        environment.add_overload(name, name, vec![DYN_TYPE], function)?;
    }
    for (name, function) in properties {
        environment.add_member_overload(
            name,
            name,
            QUANTITY_TYPE.to_owned(),
            Vec::new(),
            function,
        )?;
    }
    for (name, function) in operations {
        environment.add_member_overload(
            name,
            name,
            QUANTITY_TYPE.to_owned(),
            vec![DYN_TYPE],
            function,
        )?;
    }
    Ok(())
}

/// Takes a number too: `object` is the manifest as it is written, where `cpu: 2` is one.
fn read(value: &CowVal) -> Result<Quantity, ExecutionError> {
    let value = value.as_ref();
    if let Some(QuantityValue(quantity)) = value.downcast_ref() {
        return Ok(*quantity);
    }
    let text = value
        .downcast_ref::<CelString>()
        .map(|text| text.inner().to_owned());
    let whole = || {
        value
            .downcast_ref::<CelInt>()
            .map(|number| number.inner().to_string())
    };
    let fraction = || {
        value
            .downcast_ref::<CelDouble>()
            .map(|number| number.inner().to_string())
    };
    let text = text
        .or_else(whole)
        .or_else(fraction)
        .unwrap_or_else(|| value.get_type().name().into());
    text.parse()
        .map_err(|_| failure(&format!("`{text}` is not a quantity")))
}

fn compare(args: &[CowVal]) -> Result<Ordering, ExecutionError> {
    Ok(read(&args[0])?.cmp(&read(&args[1])?))
}

fn boolean<'b, 'v>(value: bool) -> CowVal<'b, 'v> {
    CowVal::owned(CelBool::from(value))
}

fn integer<'b, 'v>(value: i64) -> CowVal<'b, 'v> {
    CowVal::owned(CelInt::from(value))
}

fn failure(message: &str) -> ExecutionError {
    ExecutionError::function_error("quantity", message)
}
