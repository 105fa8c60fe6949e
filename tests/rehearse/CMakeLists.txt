weft_tests(rehearse USES rehearse calibrate)
