from erp_ai.standalone import main

main()
