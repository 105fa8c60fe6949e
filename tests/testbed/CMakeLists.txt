weft_python_test(Testbed.TheKernelsEcmpCollidesAsPredicted ecmp_test.py $<TARGET_FILE:weft>)
