//! Arrays and layers whose types are chosen at run time.

use clathra::DeviceArray;
use clathra::conv::{Convolution, Layout};
use clathra::dynamic::{AnyArithmetic, AnyArray, AnyConvolution, DataType, PinnedConvolution};
use clathra::half::f16;
use clathra::ndarray::{Array1, Array2, Array4, ArrayD, array, s};
use clathra::num_complex::Complex32;

use crate::common::{Refusal, assert_refused, device};

const _: () = {
    const fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<(AnyArray<'static>, PinnedConvolution)>();
};

fn pin(convolution: AnyConvolution<'_>, input: &AnyArray<'_>) -> clathra::Result<PinnedConvolution> {
    convolution.pin(device(), input.data_type(), input.shape())
}

fn floats(array: clathra::Result<AnyArray<'_>>) -> ArrayD<f32> {
    array.unwrap().into_array().unwrap()
}

#[test]
fn an_array_keeps_its_type_and_is_moved_without_a_copy() {
    let values = array![[1i16, 2], [3, 4]];
    let transposed = AnyArray::new(values.t());
    assert_eq!((transposed.data_type(), "i16".parse().ok()), (DataType::I16, Some(DataType::I16)));
    let on_device = transposed.to_device(device()).unwrap();
    assert_eq!(on_device.to_host().unwrap().into_array::<i16>().unwrap(), values.t().into_dyn());
    assert_refused(on_device.view().into_array::<u16>(), Refusal::InvalidInput, &["u16", "holds i16"]);
    assert_eq!(on_device.into_device_array::<i16>(device()).unwrap().to_vec().unwrap(), [1, 3, 2, 4]);
    let start = values.as_ptr();
    assert_eq!(AnyArray::from(values).into_array::<i16>().unwrap().as_ptr(), start);
}

#[test]
fn one_pinned_layer_takes_any_real_type_from_the_host_or_the_device() {
    let (weights, bias) = (AnyArray::from(array![[-1i64, 1]]), AnyArray::from(array![0.5f64]));
    let convolution = AnyConvolution::new(Convolution::new(), &weights).bias(&bias);
    let mut layer = convolution.pin(device(), DataType::F64, [2, 3]).unwrap();
    assert_eq!(
        (layer.input_type(), layer.output_type(), layer.output_shape()),
        (DataType::F32, DataType::F32, &[2, 2][..])
    );

    let (image, spaced) =
        (array![[1u8, 2, 4], [0, 5, 5]], array![[4.0f32, 9.0, 2.0, 9.0, 1.0], [5.0, 9.0, 5.0, 9.0, 0.0]]);
    let (bytes, strided) = (AnyArray::new(&image), AnyArray::new(spaced.slice(s![.., ..;-2])));
    let owned =
        [image.mapv(f64::from).into(), bytes.to_device(device()).unwrap(), strided.to_device(device()).unwrap()];
    for input in owned.iter().map(AnyArray::view).chain([bytes.view(), strided.view()]) {
        assert_eq!(floats(layer.run(&input)), array![[1.5, 2.5], [5.5, 0.5]].into_dyn(), "{input:?}");
    }
    assert_refused(layer.run(&AnyArray::new(image.t())), Refusal::InvalidInput, &["[2, 3]", "[3, 2]"]);
    assert_refused(layer.run(&Array2::<Complex32>::zeros((2, 3)).into()), Refusal::InvalidInput, &["complex"]);
    assert_refused(layer.run(&Array2::from_elem((2, 3), 1e39).into()), Refusal::InvalidInput, &["input", "1e39"]);
}

#[test]
fn a_layer_on_device_arrays_writes_into_the_callers_output() {
    let on_device = |array: ArrayD<f32>| AnyArray::from(DeviceArray::from_host(device(), &array).unwrap());
    let (input, weights) =
        (on_device(array![[[1.0, 2.0]], [[3.0, 7.0]]].into_dyn()), on_device(array![[-1.0, 1.0]].into_dyn()));
    let mut layer = pin(AnyConvolution::new(Convolution::new().groups(2), &weights), &input).unwrap();
    let residual = on_device(array![[[10.0]], [[20.0]]].into_dyn());
    let mut output = layer.output().unwrap().to_device(device()).unwrap();
    layer.run_into(&input, Some(&residual), &mut output).unwrap();
    assert_eq!(floats(output.to_host()), array![[[11.0]], [[24.0]]].into_dyn());

    let mut on_host = output.to_host().unwrap();
    assert_refused(layer.run_into(&input, Some(&on_host), &mut output), Refusal::InvalidInput, &["residual", "host"]);
    assert_refused(layer.run_into(&input, None, &mut on_host), Refusal::InvalidInput, &["device array of f32"]);
    let mut flat = on_device(Array1::zeros(2).into_dyn());
    assert_refused(layer.run_into(&input, None, &mut flat), Refusal::InvalidInput, &["[2, 1, 1]", "[2]"]);
}

#[test]
fn the_arrays_and_the_arithmetic_choose_the_types() {
    let (input, weights) = (AnyArray::from(array![[200u8, 3]]), AnyArray::from(array![[-2i8]]));
    let with =
        |arithmetic| AnyConvolution::new(Convolution::new().layout(Layout::Nhwc), &weights).arithmetic(arithmetic);
    let linear =
        |zero| Some(AnyArithmetic::QLinear { input: (0.5, zero), weights: (vec![1.0], vec![0]), output: (1.0, 100) });
    let mut layer = pin(with(linear(1)), &input).unwrap();
    assert_eq!(layer.run(&input).unwrap().into_array::<u8>().unwrap(), array![[0, 98]].into_dyn());

    let mut output = layer.output().unwrap().to_device(device()).unwrap();
    let residual = output.to_device(device()).unwrap();
    assert_refused(layer.run_into(&input, Some(&residual), &mut output), Refusal::InvalidInput, &["scale"]);
    pin(with(linear(1)).residual((2.0, 90)), &input).unwrap().run_into(&input, Some(&residual), &mut output).unwrap();
    assert_eq!(output.into_array::<u8>().unwrap(), array![[0, 114]].into_dyn());
    assert_refused(pin(with(None).residual((2.0, 90)), &array![[1.0]].into()), Refusal::InvalidInput, &["QLinear"]);
    assert_refused(layer.run(&array![[1.0, 2.0]].into()), Refusal::InvalidInput, &["u8", "floats"]);
    assert_refused(pin(with(None), &input), Refusal::InvalidInput, &["8-bit", "arithmetic"]);
    assert_refused(pin(with(linear(-1)), &input), Refusal::InvalidInput, &["input", "u8", "-1"]);
    assert_refused(pin(with(linear(0)).output_type(DataType::I32), &input), Refusal::InvalidInput, &["u8 or i8"]);
    assert_refused(pin(with(linear(0)).bias(&weights), &input), Refusal::InvalidInput, &["bias", "one axis"]);
    let (half, weights) = (Array4::<f16>::default((1, 1, 3, 3)).into(), Array4::<f32>::zeros((1, 1, 3, 3)).into());
    let floats = AnyConvolution::new(Convolution::new(), &weights).output_type(DataType::F32);
    assert_refused(pin(floats, &half), Refusal::InvalidInput, &["must be f16"]);
}
