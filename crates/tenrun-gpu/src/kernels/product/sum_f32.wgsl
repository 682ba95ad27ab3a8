alias Sum = f32;
