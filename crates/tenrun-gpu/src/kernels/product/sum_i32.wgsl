alias Sum = i32;
