/* Uses both interfaces as their headers describe them, in the folder of the fixtures.
 * With TENRUN defined, it adds the checks that the original libraries would not pass. */

#include "check.h"

char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    char *bytes = malloc(*size = ftell(file));
    rewind(file);
    CHECK(fread(bytes, 1, *size, file) == *size && fclose(file) == 0);
    return bytes;
}

int main(void) {
    check_onnxruntime();
    check_tflite();
    puts("both interfaces work");
}
